"""The false discovery rate and power of `find_sets`, on signals planted in real matrices.

Usage: error_control.py SUITE RIBOFLAVIN LOG [--runs 200] [--first-seed 0] [--cases sparse/classes,gaps/numeric]

SUITE is a folder with planted.py, planted_peers.csv and the matrices as .npz files. RIBOFLAVIN is a folder with
riboflavin.csv.gz and riboflavin_groups.csv. Each run adds a line to LOG, and a run that is there is not repeated.
Runs take the matrices in turn. With --save, the tables go to results/ as well. All cases take about half an hour.
"""

import argparse
import json
import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import markdown
from planted_tables import HARD_NOISE, HARD_SIGNALS, SIGNALS, matrix, planted_table
from susie import susie

from widefit.discovery.sets import find_sets

MATRICES = (
    "alon_colon",
    "liver_toxicity",
    "rice_height",
    "sorlie_breast",
    "wheat_yield",
    "tcga_gbm",
    "christensen_tissue",
    "dlbcl_rchop",
    "riboflavin",
    "riboflavin with groups",
)
CASES = [
    *(f"{case}/{family}" for family in ("numeric", "classes") for case in ("noise", *SIGNALS)),
    *(f"{case}/{family}" for family in ("survival", "counts", "four classes") for case in ("noise", "sparse")),
    *(f"{case}/numeric" for case in (*HARD_NOISE, *HARD_SIGNALS)),
    *(f"{case}/classes" for case in HARD_NOISE[1:]),
]
KEY = ["case", "matrix", "seed"]


def one_run(options, planting, case, name, seed, method, sampler_seed):
    table = planted_table(planting["plant"], *case.split("/"), *matrix(name, options.suite, options.riboflavin), seed)
    if method == "susie":
        sets, seconds = susie(table.X, table.y)
        result = {"seconds": seconds}
    else:
        start = time.process_time()
        found = find_sets(table.X, table.y, table.family, seed=sampler_seed, **table.given)
        result = {"seconds": time.process_time() - start}
        sets = list(found.table.features)
        lines = found.table[(found.table["shape"] == "line") & found.table.lead.isin(table.slopes)]
        result["covered"] = [bool(row.low <= table.slopes[row.lead] <= row.high) for row in lines.itertuples()]
        result["chances"] = list(found.table.probability)
    false, power = planting["score"](sets, table.planted)
    true = [bool(table.planted & set(found)) for found in sets]
    return result | {"sets": sets, "true": true, "fdp": false, "power": power}


def tasks(options):
    """Every case advances at the same pace, so a log that is cut short is still balanced."""
    for run in range(options.runs):
        name = options.matrices[run % len(options.matrices)]
        seed = options.first_seed + run // len(options.matrices)
        for case in options.cases:
            yield case, name, seed, "widefit", 0
            if case.split("/")[0] in SIGNALS and run < options.reseeded:
                yield case, name, seed, "widefit", 1
            if case in (f"{signal}/numeric" for signal in SIGNALS) and run < options.susie and "groups" not in name:
                yield case, name, seed, "susie", 0


def rates(own):
    """On noise, the false discovery rate is the share of runs that find anything."""
    table = own.assign(found=own.sets.map(len)).groupby("case", sort=False)
    columns = {"runs": ("fdp", "size"), "false discovery rate": ("fdp", "mean"), "se": ("fdp", "sem")}
    columns |= {"sets": ("found", "mean"), "power": ("power", "mean")}
    table = table.agg(**columns).reset_index()
    has_signal = table.case.str.split("/").str[0].isin([*SIGNALS, *HARD_SIGNALS])
    table["at most"] = np.where(has_signal, 0.1, 0.05)
    return table.assign(met=table["false discovery rate"] <= table["at most"])


def by_matrix(own):
    own = own[own.case.str.split("/").str[0].isin(SIGNALS)]
    columns = {"runs": ("fdp", "size"), "false discovery rate": ("fdp", "mean"), "se": ("fdp", "sem")}
    return own.groupby("matrix", sort=False).agg(**columns, power=("power", "mean")).reset_index()


def beside_susie(own, peer):
    """On the same tables: those that susieR was run on here, and those whose results are stored."""
    table = own.merge(peer.drop_duplicates(KEY), on=KEY, suffixes=("", " susieR")).groupby("case", sort=False)
    table = table[["fdp", "fdp susieR", "power", "power susieR"]].mean().assign(tables=table.size())
    table.loc["all"] = table.mean().where(table.columns != "tables", table.tables.sum())
    table = table.assign(ratio=table.power / table["power susieR"]).astype({"tables": int}).reset_index()
    table["at least"] = np.where(table.case == "all", 1.25, 0.95)
    return table.assign(met=table.ratio >= table["at least"])


def coverage(own):
    """How often the 95% interval holds the planted slope, where the lead is a planted feature and is called a line."""
    leads = own.explode("covered").dropna(subset="covered").astype({"covered": float})
    return leads.groupby("case", sort=False).agg(leads=("covered", "size"), covered=("covered", "mean")).reset_index()


def calibration(own):
    """Over the cases with a signal."""
    own = own[own.case.str.split("/").str[0].isin([*SIGNALS, *HARD_SIGNALS])]
    sets = own[own.sets.map(bool)].explode(["chances", "true"]).astype({"chances": float, "true": float})
    bins = sets.groupby(pd.cut(sets.chances, [0.5, 0.7, 0.85, 0.95, 0.99, 1]).rename("probability"), observed=True)
    return bins.agg(sets=("true", "size"), stated=("chances", "mean"), true=("true", "mean")).reset_index()


def stability(own, again):
    """Of the sets above 0.9 under one seed: those that the other seed has too, exactly or with the same lead."""
    both = own.merge(again, on=KEY)
    rows = [
        {
            "family": case.split("/")[1],
            "same set": set(found) in map(set, others),
            "lead in a set": any(found[0] in other for other in others),
        }
        for case, sets, chances, others in zip(both.case, both.sets_x, both.chances_x, both.sets_y)
        for found, chance in zip(sets, chances)
        if chance > 0.9
    ]
    table = pd.DataFrame(rows).groupby("family")
    return table.mean().assign(sets=table.size()).reset_index()


def report(options, stored):
    results = pd.read_json(options.log, lines=True)
    own = results[(results.method == "widefit") & (results.sampler_seed == 0)]
    tables = {
        "rates": rates(own),
        "matrices": by_matrix(own),
        "power": beside_susie(own, pd.concat([results[results.method == "susie"], stored])),
        "calibration": calibration(own),
        "coverage": coverage(own),
    }
    if results.sampler_seed.any():
        tables["stability"] = stability(own, results[results.sampler_seed == 1])
    for name, table in tables.items():
        print(markdown(table))
        if options.save:
            table.round(4).to_csv(Path(__file__).parent / "results" / f"discovery_{name}.csv", index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for path in ("suite", "riboflavin", "log"):
        parser.add_argument(path, type=Path)
    parser.add_argument("--runs", type=int, default=200, help="of each case")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--reseeded", type=int, default=20, help="runs to repeat with another seed of the sampler")
    parser.add_argument("--cases", type=lambda text: text.split(","), default=CASES)
    parser.add_argument("--matrices", type=lambda text: text.split(","), default=MATRICES)
    parser.add_argument("--susie", type=int, default=0, help="runs of each numeric case to give to R's susieR too")
    parser.add_argument("--save", action="store_true")
    options = parser.parse_args()
    planting = runpy.run_path(options.suite / "planted.py")
    stored = pd.read_csv(options.suite / "planted_peers.csv").query("method == 'susie' and case != 'noise'")
    stored = stored.assign(case=stored.case + "/numeric", sampler_seed=0)
    names = [*KEY, "method", "sampler_seed"]
    with options.log.open("a+") as file:
        file.seek(0)
        done = {tuple(json.loads(line)[name] for name in names) for line in file}
        done |= set(stored[names].itertuples(index=False, name=None))
        for task in tasks(options):
            if task not in done:
                print(json.dumps(dict(zip(names, task)) | one_run(options, planting, *task)), file=file, flush=True)
    report(options, stored)


if __name__ == "__main__":
    main()
