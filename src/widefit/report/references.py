"""The methods and sources that a report's methods paragraph names."""

_JRSS = "Journal of the Royal Statistical Society B"
SOURCES = {
    "nested": "Varma S, Simon R (2006). Bias in error estimation when using cross-validation for model selection. "
    "BMC Bioinformatics 7, 91.",
    "overlap": "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning 52, 239-281.",
    "bootstrap": "Rubin DB (1981). The Bayesian bootstrap. Annals of Statistics 9, 130-134.",
    "ridge": "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation for nonorthogonal problems. "
    "Technometrics 12, 55-67.",
    "lasso": f"Tibshirani R (1996). Regression shrinkage and selection via the lasso. {_JRSS} 58, 267-288.",
    "elastic_net": "Zou H, Hastie T (2005). Regularization and variable selection via the elastic net. "
    f"{_JRSS} 67, 301-320.",
    "relaxed_lasso": "Meinshausen N (2007). Relaxed lasso. Computational Statistics and Data Analysis 52, 374-393.",
    "boosting": "Friedman JH (2001). Greedy function approximation: a gradient boosting machine. "
    "Annals of Statistics 29, 1189-1232.",
    "forest": "Breiman L (2001). Random forests. Machine Learning 45, 5-32.",
    "stacking": "Breiman L (1996). Stacked regressions. Machine Learning 24, 49-64.",
    "pls": "Wold S, Sjöström M, Eriksson L (2001). PLS-regression: a basic tool of chemometrics. "
    "Chemometrics and Intelligent Laboratory Systems 58, 109-130.",
    "svm": "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20, 273-297.",
    "gp": "Rasmussen CE, Williams CKI (2006). Gaussian Processes for Machine Learning. MIT Press.",
    "cox": f"Cox DR (1972). Regression models and life-tables. {_JRSS} 34, 187-220.",
    "c_index": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). Evaluating the yield of medical tests. "
    "JAMA 247, 2543-2546.",
    "brier": "Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and comparison of prognostic "
    "classification schemes for survival data. Statistics in Medicine 18, 2529-2545.",
    "gibbs": "George EI, McCulloch RE (1993). Variable selection via Gibbs sampling. "
    "Journal of the American Statistical Association 88, 881-889.",
    "sets": "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable selection in "
    f"regression, with application to genetic fine mapping. {_JRSS} 82, 1273-1300.",
    "q_value": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
    f"approach to multiple testing. {_JRSS} 57, 289-300.",
    "snv": "Barnes RJ, Dhanoa MS, Lister SJ (1989). Standard normal variate transformation and de-trending of "
    "near-infrared diffuse reflectance spectra. Applied Spectroscopy 43, 772-777.",
    "savgol": "Savitzky A, Golay MJE (1964). Smoothing and differentiation of data by simplified least squares "
    "procedures. Analytical Chemistry 36, 1627-1639.",
}
# What a built-in method or a preprocessing step is, and its source. Any other goes by its label.
_DESCRIPTIONS = {
    "ols": ("least squares", None),
    "ridge": ("ridge regression", "ridge"),
    "lasso": ("the lasso", "lasso"),
    "relaxed_lasso": ("the relaxed lasso", "relaxed_lasso"),
    "elastic_net": ("the elastic net", "elastic_net"),
    "best_subset": ("best-subset regression", None),
    "stepwise": ("stepwise regression", None),
    "pls": ("partial least squares", "pls"),
    "svm": ("a radial support vector machine", "svm"),
    "svr": ("radial support vector regression", "svm"),
    "tree": ("a decision tree", None),
    "forest": ("a random forest", "forest"),
    "bagging": ("bagged trees", None),
    "boosting": ("gradient-boosted trees", "boosting"),
    "additive": ("a sparse Bayesian additive model", None),
    "gblup": ("genomic best linear unbiased prediction", None),
    "gp": ("a Gaussian process", "gp"),
    "auto": ("a stacked blend of models", "stacking"),
    "log": ("taking logarithms", None),
    "log1p": ("taking logarithms of one plus each value", None),
    "cpm": ("scaling to counts per million", None),
    "clr": ("the centred log-ratio", None),
    "depth": ("dividing by a size factor against the training samples", None),
    "thin": ("binomial thinning to a common sequencing depth", None),
    "msc": ("multiplicative scatter correction", None),
    "snv": ("the standard normal variate", "snv"),
    "savgol": ("a Savitzky-Golay filter", "savgol"),
}


# For a reader who has not met the methods.
_SELECTION = "picks some of the features and adds up their weighted contributions"
PLAINLY = {
    "ols": "adds up a weighted contribution from every feature",
    **dict.fromkeys(["ridge", "gblup"], "adds up a small weighted contribution from every feature"),
    **dict.fromkeys(["lasso", "relaxed_lasso", "elastic_net", "best_subset", "stepwise"], _SELECTION),
    "pls": "condenses the features into a few components, and predicts from those",
    **dict.fromkeys(["svm", "svr", "gp"], "predicts from the samples that are most alike"),
    "tree": "asks a few yes-or-no questions about the features",
    **dict.fromkeys(["forest", "bagging"], "averages the predictions of many decision trees"),
    "boosting": "adds up many small decision trees, each of which corrects those before it",
    "additive": "adds up lines and curves in a few features",
    "auto": "blends several methods by how well each predicts",
}
STEPS_PLAINLY = {"depth": "removing each sample's depth", "thin": "thinning to a common depth"}


class Citations:
    """Numbers sources in the order in which a page first cites them."""

    def __init__(self) -> None:
        self.cited: list[str] = []

    def __call__(self, key: str) -> str:
        if SOURCES[key] not in self.cited:
            self.cited.append(SOURCES[key])
        return f"[{self.cited.index(SOURCES[key]) + 1}]"

    def described(self, label: str) -> str:
        """A method or a step in words, with the label that the tables give it and its source."""
        words, source = _DESCRIPTIONS.get(label.partition(":")[0], (label, None))
        named = words if label.replace("_", " ") in words else f"{words} ({label})"
        return named if source is None else f"{named} {self(source)}"
