"""Writes the simulated files of the guide in docs/comparing.md to the working folder."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(45), 2)
ids = [f"{k:03d}{visit}" for k, visit in zip(patient, "ab" * 45)]
levels = rng.normal(8, 1, (45, 300))[patient] + rng.normal(0, 0.4, (90, 300))
genes = pd.DataFrame(levels, ids, [f"GENE{j}" for j in range(300)])
age = rng.integers(30, 80, 45)[patient]
response = 0.05 * age + 2 * genes.GENE7 - 1.5 * genes.GENE42 + rng.normal(0, 0.7, 90)

genes = genes.mask(rng.random(genes.shape) < 0.002).round(3)
genes[:80].T.to_csv("expression.tsv", sep="\t", index_label="gene", na_rep="NA")
genes[80:].T.to_csv("new.tsv", sep="\t", index_label="gene", na_rep="NA")
pd.DataFrame({"patient": patient, "age": age, "response": response.round(2)}).to_csv(
    "phenotypes.csv", index_label="sample"
)
