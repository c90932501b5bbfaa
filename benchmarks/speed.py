"""Times widefit beside the fastest peer that is installed, one thread each, after a warm-up, in one run.

Usage: speed.py [--parts forest,lasso,...] [--shapes 100x5000,...] [--data FOLDER]
Peers: scikit-learn; if present, scikit-learn-intelex, adelie, abess, and R with glmnet, ranger and leaps.
`quality` is ours over the peer's (at most 1 is no worse): test MSE, a path's objective, or the subsets' RSS.
`MB` is the peak that our fit allocates, or the resident peak of a command's main process.
"""

import argparse
import os
import sys

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import pandas as pd
import speed_commands
import speed_models
from common import markdown

SHAPES = "60x400s,100x5000,500x50000g,1000x20000,20000x100,1500x2000,random,random,random"
BY_SHAPE = {part.__name__: part for part in (speed_models.forest, speed_models.lasso, speed_models.ridge)}
ALONE = {
    part.__name__: part
    for part in (
        speed_models.grid,
        speed_models.subsets,
        speed_models.others,
        speed_commands.threads,
        speed_commands.reader,
        speed_commands.commands,
        speed_commands.reports,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", default=",".join([*BY_SHAPE, *ALONE]))
    parser.add_argument(
        "--shapes", default=SHAPES, help="ROWSxFEATURES, then s for spectra or g for genotypes; or random"
    )
    parser.add_argument(
        "--data", help="the folder with riboflavin.csv.gz; without it, compare is timed on simulated data"
    )
    options = parser.parse_args()
    parts, rows = options.parts.split(","), []
    jobs = [
        (BY_SHAPE[part], shape)
        for shape in map(speed_models.resolved, options.shapes.split(","))
        for part in parts
        if part in BY_SHAPE
    ]
    for part, argument in jobs + [(ALONE[part], options.data) for part in parts if part in ALONE]:
        for row in part(argument):
            print(row, file=sys.stderr, flush=True)
            rows.append(row)
    table = pd.DataFrame(rows).sort_values("ratio")
    print(
        markdown(
            table.assign(
                met=(table.ratio >= table.target).map({True: "yes", False: "no"}).where(table.target.notna(), "")
            )
        )
    )
