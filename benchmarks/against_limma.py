"""How many associations are found at q < 0.1, beside limma and voom. Needs R with limma and edgeR.

Usage: against_limma.py SUITE [MORE ...]
SUITE has the folders classes and regression, with an .npz file for each data set. MORE are further such files of two
classes, which go to voom if they hold whole numbers.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import markdown, save
from pandas import DataFrame
from scipy.stats import false_discovery_control, spearmanr

import widefit as wf
from widefit.families import Classes, Numeric

EXPRESSION = {
    "classes": ["alon_colon", "golub_leukemia", "gordon_lung", "pomeroy_cns", "nakayama_sarcoma"],
    "regression": ["liver_toxicity", "nutrimouse"],
}
LIMMA = """
a <- commandArgs(TRUE); y <- scan(file.path(a[1], "y"), quiet = TRUE); path <- file.path(a[1], "X")
X <- matrix(readBin(path, "double", file.size(path) / 8), ncol = length(y))
design <- if (a[2] == "numeric") model.matrix(~y) else model.matrix(~factor(y))
if (a[3] == "voom") X <- limma::voom(edgeR::calcNormFactors(edgeR::DGEList(X)), design)
fit <- limma::eBayes(limma::lmFit(X, design))
writeBin(limma::topTable(fit, 2:ncol(design), Inf, sort.by = "none")$P.Value, file.path(a[1], "p"))
"""


def limma(X, y, family, peer):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X.astype(float).tofile(folder / "X")
        np.savetxt(folder / "y", y)
        (folder / "peer.R").write_text(LIMMA)
        subprocess.run(["Rscript", folder / "peer.R", folder, family.name, peer], check=True)
        return np.fromfile(folder / "p")


def shifted(rng, rows):
    y, truth = np.arange(rows) % 2, np.arange(5000) < 200
    return rng.standard_normal((rows, 5000)) + np.outer(y, truth), y, truth


def reads(rng, cases, controls):
    """Negative binomial counts at uneven depths. A tenth of the genes change, by about a factor of two."""
    y, truth = np.repeat([1, 0], [cases, controls]), np.arange(5000) < 500
    levels = rng.lognormal(4, 1.5, 5000) + 5
    dispersions = (0.2 + 1 / np.sqrt(levels)) ** 2 * 10 / rng.chisquare(10, 5000)
    means = rng.lognormal(0, 0.3, (len(y), 1)) * levels * 2 ** np.outer(y, truth * rng.normal(0, 1.2, 5000))
    return rng.poisson(means * rng.gamma(1 / dispersions, dispersions, means.shape)), y, truth


def tables(suite, *more):
    for kind, names in EXPRESSION.items():
        for name in names:
            data = np.load(suite / kind / f"{name}.npz")
            y = np.unique(data["y"], return_inverse=True)[1] if kind == "classes" else data["y"]
            yield name, "limma", data["X"].astype(float), y, None
    for path in more:
        X, y = (np.load(path)[name] for name in "Xy")
        yield path.stem, "voom" if np.all(X % 1 == 0) else "limma", X, np.unique(y, return_inverse=True)[1], None
    for seed in range(3):
        yield f"200 shifted, seed {seed}", "limma", *shifted(np.random.default_rng(seed), 60)
    for sizes in (5, 5), (4, 12), (10, 10), (30, 30):
        yield "reads, {} against {}".format(*sizes), "voom", *reads(np.random.default_rng(0), *sizes)


def compared(name, peer, X, y, truth, reference=limma):
    family = Classes(tuple(np.unique(y))) if y.dtype.kind == "i" else Numeric()
    theirs = reference(X, y, family, peer)
    result = wf.compare(X, y, family=family.name, methods="mean", folds=3, repeats=1, jobs=1)
    ours = result.associations.p_value.fillna(1).to_numpy()
    found, peer_found = (false_discovery_control(p_values) < 0.1 for p_values in (ours, theirs))
    false, peer_false = (np.nan if truth is None else np.mean(~truth[own]) for own in (found, peer_found))
    row = {"table": name, "rows": len(y), "peer": peer, "steps": " ".join(result.outcome.settings["preprocess"])}
    row |= {"found": found.sum(), "peer found": peer_found.sum()}
    row |= {"both": np.sum(found & peer_found), "false share": false, "peer false share": peer_false}
    return row | {"rank correlation": spearmanr(ours, theirs).statistic}


if __name__ == "__main__":
    table = DataFrame(compared(*case) for case in tables(*map(Path, sys.argv[1:])))
    save(table, "against_limma")
    print(markdown(table))
