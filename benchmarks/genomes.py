"""The mixed model of genotypes: its error rates, and its time beside BOLT-LMM's.

Usage: genomes.py SUITE PART [--runs N] [--shape ROWS,VARIANTS]. SUITE has cohort.py and targets/mice_traits.npz.
  mice         a polygenic trait on the odd chromosomes of real mice, for each family: the even ones' inflation and tail
  gemma        the heritability of the mice's own traits, beside GEMMA's
  reliability  the mean reliability that candidates are given, and the one that they have, in the mice
  speed        `associate` on a simulated cohort beside `bolt --lmmInfOnly`. It needs GNU time.
"""

import argparse
import os
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from common import markdown, save
from scipy import stats

import widefit as wf
from widefit.discovery.mixed_model import inflation
from widefit.families import Counts, Survival


def mice_with_a_trait(suite, rng, causal=0.04):
    """The markers, their chromosomes, the sexes, and genetic values of variance 1 from the odd chromosomes."""
    data = np.load(suite / "targets" / "mice_traits.npz")
    X, chromosomes = data["X"], pd.factorize(data["chromosome"])[0] + 1
    markers = np.flatnonzero((chromosomes % 2 == 1) & (rng.random(X.shape[1]) < causal))
    genetic = stats.zscore(X[:, markers] * 1.0) @ rng.standard_normal(len(markers))
    return X, chromosomes, data["sex"] == "M", genetic / genetic.std()


def mice(options):
    for name in ("numeric", "2% of cases", "survival", "counts"):
        null, false = [], []
        for seed in range(options.runs):
            rng = np.random.default_rng(seed)
            X, chromosomes, sex, genetic = mice_with_a_trait(options.suite, rng)
            eta = (genetic + sex)[:, None]
            noisy, times = eta[:, 0] + rng.standard_normal(len(X)), Survival(0.5).sample(eta, rng)
            targets = {
                "numeric": {"y": noisy},
                "2% of cases": {"y": noisy > np.quantile(noisy, 0.98)},
                "survival": {"y": times[:, 0], "event": times[:, 1]},
                "counts": {"y": Counts().sample(eta / 2, rng), "family": "counts"},
            }
            table = wf.associate(X, covariates=sex * 1.0, chromosomes=chromosomes, jobs=1, **targets[name])
            null.append(table.p_value[chromosomes % 2 == 0])
            false.append([np.sum(table.q_value < 0.1), np.sum(table.q_value[chromosomes % 2 == 0] < 0.1)])
        found, even = np.mean(false, axis=0)
        rates = {"inflation": inflation(pd.concat(null)), "p < 0.001": (pd.concat(null) < 1e-3).mean()}
        yield {"target": name, "runs": options.runs, **rates, "q < 0.1": found, "of those, on even ones": even}


def gemma(options):
    data = np.load(options.suite / "targets" / "mice_traits.npz")
    sex = (data["sex"] == "M") * 1.0
    for name, y in list(zip(data["target_names"], data["Y"].T))[: options.runs]:
        rows = np.flatnonzero(~np.isnan(y))
        to_bed("mice.bed", data["X"][rows], {"pheno": y[rows]})
        np.savetxt("sex.txt", np.c_[np.ones(len(rows)), sex[rows]])
        Path("one.txt").write_text("sid1\n")
        for step in ("-gk 2", "-k output/result.sXX.txt -c sex.txt -lmm 1 -snps one.txt"):
            subprocess.run(["gemma", "-bfile", "mice", *step.split()], check=True, capture_output=True)
        log = Path("output/result.log.txt").read_text()
        theirs = [
            float(re.search(rf"## {key} in the null model = +(\S+)", log)[1]) for key in ("pve estimate", r"se\(pve\)")
        ]
        ours = wf.associate(data["X"][rows], y[rows], sex[rows], jobs=1).attrs
        yield {"trait": name, "heritability": ours["heritability"], "se": ours["heritability_se"]} | dict(
            zip(["GEMMA's", "GEMMA's se"], theirs)
        )


def reliability(options):
    for noise in (0.7, 2.0):
        tables = []
        for seed in range(options.runs):
            rng = np.random.default_rng(seed)
            X, _, sex, genetic = mice_with_a_trait(options.suite, rng)
            y = np.where(rng.random(len(X)) < 0.5, np.nan, genetic + sex + noise * rng.standard_normal(len(X)))
            settings = {"methods": "gblup", "final": "gblup", "repeats": 1, "discoveries": False, "jobs": 1}
            table = wf.compare(X, y, covariates=sex * 1.0, **settings).candidates
            third = pd.qcut(table.reliability.rank(method="first"), 3, labels=["lowest", "middle", "highest"])
            tables.append(table.assign(true=genetic[table.id.astype(int)], third=third))
        for third, rows in pd.concat(tables).groupby("third"):
            figures = {"claimed": rows.reliability.mean(), "achieved": rows.from_features.corr(rows.true) ** 2}
            yield {"heritability": 1 / (1 + noise**2), "third": third, **figures}


def measured(command):
    """The seconds and the peak GB of a command that has one BLAS thread."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    timed = ["time", "--format", "%e %M", *command.split()]
    done = subprocess.run(timed, env=environment, capture_output=True, text=True, check=True)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return {"seconds": seconds, "GB": kilobytes * 1024 / 1e9}


def tested(chromosomes, p_values):
    """Power is the mean statistic on the odd chromosomes over that on the even ones, which have no effect."""
    squares, is_even = stats.chi2.isf(p_values, 1), chromosomes % 2 == 0
    return {"inflation": inflation(p_values[is_even]), "power": squares[~is_even].mean() / squares[is_even].mean()}


def speed(options):
    write = runpy.run_path(str(options.suite / "cohort.py"))["write"]
    ours = "{0} -m widefit associate {1}.bed --samples {1}.pheno --target polygenic --covariates age,sex --out {1}"
    write("warm", 2600, 1100)
    measured(ours.format(sys.executable, "warm"))
    write("c", *options.shape, 1)
    for jobs in (1, 2):
        cost, table = measured(f"{ours.format(sys.executable, 'c')} --jobs {jobs}"), pd.read_csv("c/associations.csv")
        about = {"heritability": pd.read_csv("c/heritability.csv").heritability[0]}
        yield {"program": "widefit", "threads": jobs, **cost, **tested(table.chromosome, table.p_value), **about}
    if not options.alone:
        cost = measured(
            "bolt --bfile c --phenoFile c.pheno --phenoCol polygenic --covarFile c.pheno --qCovarCol age"
            " --qCovarCol sex --lmmInfOnly --numThreads 1 --statsFile bolt.tsv"
        )
        table = pd.read_csv("bolt.tsv", sep="\t")
        yield {"program": "BOLT-LMM", "threads": 1, **cost, **tested(table.CHR, table.P_BOLT_LMM_INF)}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mice, gemma, reliability, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=lambda path: Path(path).resolve())
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--shape", type=lambda text: tuple(map(int, text.split(","))), default=(10_000, 55_000))
    parser.add_argument("--alone", action="store_true", help="without BOLT-LMM")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        table = pd.DataFrame(parts[options.part](options))
    save(table, f"genomes_{options.part}" + f"_{options.shape[0]}" * (options.part == "speed"))
    print(markdown(table))
