"""How often a comparison claims something on real matrices where there is nothing to find.

Usage: nulls.py SUITE [--runs N] [--first SEED] [--ways a,b] [--methods a,b] [--repeats R] [--jobs N] [--log FILE]
SUITE has the folders regression, classes and survival, with an .npz file for each data set. The ways are those of
null_tables.py. Runs that are in the log already are not repeated.
"""

import argparse
import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import markdown, save
from null_tables import WAYS, draw, matrices

import widefit as wf
from widefit._runtime.workers import Workers

TARGETS = {"skill": 0.05, "discovery": 0.12, "association": 0.12}


@cache
def matrix(path):
    return np.load(path)["X"]


def claims(result):
    return {
        "skill": "It beats" in result.verdict or "signal is real" in result.verdict,
        "unproven": result.outcome.words.skill == "unproven",
        "discovery": len(result.discoveries) > 0,
        "association": bool((result.associations.q_value < 0.1).any()),
    }


def one_run(task):
    name, path, seed, settings = task
    X, y, options = draw(name, matrix(path).astype(float), seed)
    with warnings.catch_warnings(action="ignore"):
        return {"way": name, "seed": seed, **claims(wf.compare(X, y, jobs=1, **settings, **options))}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--runs", type=int, default=200, help="of each way")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--methods", help="by default those of compare")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--log", type=Path, default=Path("nulls.jsonl"))
    options = parser.parse_args()
    options.log.touch()
    runs, paths = [json.loads(line) for line in options.log.read_text().splitlines()], matrices(options.suite)
    done, seeds = {(run["way"], run["seed"]) for run in runs}, range(options.first, options.first + options.runs)
    settings = {"methods": options.methods, "repeats": options.repeats}
    tasks = [(name, paths[seed % len(paths)], seed, settings) for seed in seeds for name in options.ways.split(",")]
    with options.log.open("a") as log:
        for run in Workers(options.jobs).run(one_run, [task for task in tasks if (task[0], task[2]) not in done]):
            print(json.dumps(run), file=log, flush=True)
            runs.append(run)
    by_way = pd.DataFrame(runs).drop(columns="seed").groupby("way", sort=False)
    table = by_way.mean().assign(runs=by_way.size()).reset_index()
    table["met"] = (table[list(TARGETS)] <= pd.Series(TARGETS)).all(axis=1)
    save(table, "nulls_quick" if options.methods else "nulls")
    print(markdown(table))
