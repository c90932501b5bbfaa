"""The rows of the speed table for threads, the reader, the commands and the reports."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import timed, versus
from speed_models import data, fit_time

import widefit as wf

PYTHON = [sys.executable, "-c"]
WIDEFIT = [sys.executable, "-m", "widefit"]
EMPTY_TYPER = "import typer; app = typer.Typer(rich_markup_mode=None); app.command()(lambda: None); app()"
READ = (
    "from widefit.tables.dataset import *; from widefit.tables.samples import *; select(read_samples(Path({!r}), "
    "None, False, None, None, ['y']), Roles('y'))"
)


def run(*command):
    """Returns the peak memory of the process, in bytes."""
    process, peak = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak


def threads(_):
    X, y, *_ = data("100x5000")
    one, two = (fit_time(wf.RandomForest(n_jobs=jobs), X, y) for jobs in (1, 2))
    yield versus("forest, two threads", "100x5000", two, {"one thread": one}, 1.7)

    def study(jobs):
        with tempfile.TemporaryDirectory() as folder:
            run(*WIDEFIT, "study", "nonlinear-shapes", "--replicates", 12, "--jobs", jobs, "--out", folder)

    one, two = (timed(partial(study, jobs))[0] for jobs in (1, 2))
    yield versus("widefit study with its report, two workers", "100x500", two, {"one worker": one}, 1.7)


def write_table(shape, path):
    X, y, *_ = data(shape)
    pd.DataFrame(X).assign(y=y).to_csv(path)


def reader(_):
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "table.csv"
        for shape, target in (("200x50000", 1 / 1.2), ("20000x100", np.nan), ("71x4088", np.nan)):
            write_table(shape, table)
            ours, peak = timed(partial(run, *PYTHON, READ.format(str(table))))
            peer = timed(partial(run, *PYTHON, f"import pandas, sklearn.base; pandas.read_csv({str(table)!r})"))[0]
            yield versus(f"read a CSV ({peak / 1e9:.2f} GB at most)", shape, ours, {"pandas.read_csv": peer}, target)


def commands(folder):
    ours, empty = (timed(partial(run, *command, "--help"))[0] for command in (WIDEFIT, [*PYTHON, EMPTY_TYPER]))
    yield versus("widefit --help", "", ours, {"an empty Typer program": empty}, 0.5)
    with tempfile.TemporaryDirectory() as scratch:
        table, out = Path(scratch) / "table.csv", Path(scratch) / "out"
        write_table("71x4088", table)
        table = Path(folder) / "riboflavin.csv.gz" if folder else table
        compare = [*WIDEFIT, "compare", table, "--target", "y", "--out", out]
        peers = {
            "compare_with_sklearn.py": timed(
                partial(run, sys.executable, Path(__file__).with_name("compare_with_sklearn.py"), table)
            )[0]
        }
        for job, methods in (
            ("four classic methods", ["--methods", "ridge,lasso,elastic_net,forest"]),
            ("default, with additive and auto", []),
        ):
            yield versus(f"widefit compare, {job}", "71x4088", timed(partial(run, *compare, *methods))[0], peers, 5)
        predict = timed(partial(run, *WIDEFIT, "predict", out / "model.npz", table, "--out", out / "p.csv"))[0]
        peer = timed(partial(run, *PYTHON, f"import pandas, sklearn.ensemble; pandas.read_csv({str(table)!r})"))[0]
        yield versus("widefit predict", "71x4088", predict, {"import scikit-learn and read": peer})
