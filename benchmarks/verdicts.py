"""Whether the verdicts of `compare` can be trusted on real matrices.

Usage: verdicts.py SUITE PART [--runs N] [--methods a,b] [--jobs N]
SUITE has the folders regression, classes, survival and counts, with an .npz file for each data set.
  sets         every set through the command: each method's loss over the baseline's, the alerts and the time
  confounded   the target and a tenth of the features follow a covariate, and nothing else
  hidden       a real effect behind a confounder: the loss of `auto` over the best method's
The last two use 300 features and at most 150 rows of a set, drawn anew for each run.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import gather, markdown

import widefit as wf

RESULTS = Path(__file__).with_name("results")
OPTIONS = {"survival": ["--event", "event"], "counts": ["--family", "counts"], "classes": ["--family", "classes"]}


def outcomes(data):
    names = {"y": "y", "time": "y", "event": "event", "groups": "groups"}
    return pd.DataFrame({name: data[key] for key, name in names.items() if key in data})


def through_the_command(task):
    path, methods = task
    data, kind = np.load(path), path.parent.name
    features = pd.DataFrame(data["X"], columns=data["feature_names"].astype(str))
    options = (
        OPTIONS.get(kind, []) + ["--groups", "groups"] * ("groups" in data) + ["--methods", methods] * bool(methods)
    )
    with tempfile.TemporaryDirectory() as scratch:
        table, out = Path(scratch) / "table.csv", Path(scratch) / "out"
        pd.concat([outcomes(data), features], axis=1).to_csv(table, index=False)
        command, start = ["compare", table, "--target", "y", "--jobs", "1", "--out", out], time.perf_counter()
        subprocess.run([sys.executable, "-m", "widefit", *command, *options], check=True, capture_output=True)
        seconds, result = time.perf_counter() - start, wf.redraw_comparison(out)
    losses = result.scores.set_index("method").iloc[:, 0]
    ratios = losses.drop("mean") / losses["mean"]
    about = {"kind": kind, "set": path.stem, "skill": result.outcome.words.skill, "worst": ratios.max(), **ratios}
    return [{**about, "discoveries": len(result.discoveries), "seconds": seconds, "alerts": " ".join(result.alerts)}]


def part_of(path, rng):
    data = np.load(path)
    X, table = data["X"], outcomes(data)
    rows, columns = (rng.permutation(size)[:most] for size, most in zip(X.shape, (150, 300)))
    return X[np.ix_(rows, columns)].astype(float), table.iloc[rows].reset_index(drop=True)


def claims(result):
    return {"claims skill": result.outcome.words.skill == "shown", "finds a set": len(result.discoveries) > 0}


def with_a_confounder(path, case, rng):
    """Standardised features of which a tenth follow a covariate, the covariate, its effect, and the features before."""
    X, _ = part_of(path, rng)
    X = X[:, np.nanstd(X, axis=0) > 0]
    plain = np.nan_to_num((X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0))
    covariate = rng.integers(1, 7, len(X)) if case == "numbered batch" else rng.uniform(1, 80, len(X))
    effect = {
        "line": covariate,
        "curve": np.log(covariate),
        "numbered batch": rng.standard_normal(81)[covariate.astype(int)],
    }[case]
    effect = 2 * (effect - effect.mean()) / effect.std()
    return plain + np.outer(effect, np.arange(X.shape[1]) % 10 == 0), covariate, effect, plain


def confounded(task):
    path, methods, seed, case = task
    rng = np.random.default_rng(seed)
    X, covariate, effect, _ = with_a_confounder(path, case, rng)
    result = wf.compare(X, effect + rng.standard_normal(len(X)), covariates=covariate, methods=methods, jobs=1)
    return [{"case": case, "set": path.stem, **claims(result)}]


def hidden(task):
    path, methods, seed, case = task
    rng = np.random.default_rng(seed)
    X, covariate, effect, plain = with_a_confounder(path, case, rng)
    y = effect + plain[:, 0] + 0.5 * rng.standard_normal(len(X))
    result = wf.compare(X, y, covariates=covariate, methods=methods, jobs=1)
    losses = result.scores.set_index("method").mse
    return [{"case": case, "set": path.stem, **claims(result), "auto over best": losses["auto"] / losses.min()}]


def tasks_of(options):
    def sets(kind):
        return sorted(options.suite.glob(f"{kind}/*.npz"))

    def runs(kind):
        return [(sets(kind)[seed % len(sets(kind))], options.methods, seed) for seed in range(options.runs)]

    if options.part == "sets":
        kinds = ("regression", "classes", "survival", "counts")
        return [(path, options.methods) for kind in kinds for path in sets(kind)]
    return [(*run, case) for case in ("line", "curve", "numbered batch") for run in runs("regression")]


if __name__ == "__main__":
    parts = {"sets": through_the_command, "confounded": confounded, "hidden": hidden}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=100, help="of each case")
    parser.add_argument("--methods", help="by default those of compare")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    table = gather(parts[options.part], tasks_of(options), options.jobs)
    table = table.sort_values(list(table.columns[:2]), kind="stable")
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"verdicts_{options.part}.csv", index=False, float_format="%.4g")
    print(markdown(table if options.part == "sets" else table.groupby("case").mean(numeric_only=True).reset_index()))
