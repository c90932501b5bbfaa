"""The mixed model of genotypes, which never forms a large matrix of rows x rows.

    y = C g + u + e        u ~ N(0, s2 h K)        e ~ N(0, s2 (1 - h) I)        V = h K + (1 - h) I

C is the intercept and the covariates, K the kinship, and h the heritability. All vectors have C projected out, and lie
along the last axis.
"""
