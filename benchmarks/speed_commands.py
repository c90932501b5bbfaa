"""The rows of the speed table for threads, the reader, the commands and the reports."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from common import timed, versus
from speed_models import data, fit_time

import widefit as wf
from widefit.report.comparison_report import write_comparison_report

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
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak


def command(job, shape, arguments, peers=None, target=np.nan):
    seconds, peak = timed(partial(run, *WIDEFIT, *arguments))
    return versus(job, shape, seconds, peers, target, memory=peak)


def threads(_):
    X, y, *_ = data("100x5000")
    one, two = (fit_time(wf.RandomForest(n_jobs=jobs), X, y) for jobs in (1, 2))
    yield versus("forest, two threads", "100x5000", two, {"one thread": one}, 1.7)

    def study(jobs):
        with tempfile.TemporaryDirectory() as folder:
            return run(*WIDEFIT, "study", "nonlinear-shapes", "--replicates", 12, "--jobs", jobs, "--out", folder)

    (one, _), (two, peak) = (timed(partial(study, jobs)) for jobs in (1, 2))
    yield versus("widefit study with its report, two workers", "100x500", two, {"one worker": one}, 1.7, memory=peak)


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
            yield versus("read a CSV", shape, ours, {"pandas.read_csv": peer}, target, memory=peak)


def commands(folder):
    empty = {"an empty Typer program": timed(partial(run, *PYTHON, EMPTY_TYPER, "--help"))[0]}
    yield command("widefit --help", "", ["--help"], empty, 0.5)
    yield command("widefit init", "", ["init", "quick"], empty)
    with tempfile.TemporaryDirectory() as scratch:
        table, out, study = (Path(scratch) / name for name in ("table.csv", "out", "study"))
        write_table("71x4088", table)
        table = Path(folder) / "riboflavin.csv.gz" if folder else table
        compare, script = (
            ["compare", table, "--target", "y", "--out", out],
            Path(__file__).with_name("compare_with_sklearn.py"),
        )
        peers = {script.name: timed(partial(run, sys.executable, script, table))[0]}
        classic = ["--methods", "ridge,lasso,elastic_net,forest"]
        yield command("widefit compare, four classic methods, all cores", "71x4088", compare + classic, peers, 5)
        yield command("widefit compare, default, all cores", "71x4088", compare, peers, 5)
        peer = timed(partial(run, *PYTHON, f"import pandas, sklearn.ensemble; pandas.read_csv({str(table)!r})"))[0]
        predict = ["predict", out / "model.npz", table, "--out", out / "p.csv"]
        yield command("widefit predict", "71x4088", predict, {"import scikit-learn and read": peer})
        yield command("widefit study quick, all cores", "", ["study", "quick", "--out", study])
        yield command("widefit report, of that study", "", ["report", study])


def reports(_):
    """No peer draws such a report. The time should hardly grow with the table."""
    for shape in ("100x500", "100x5000", "100x50000"):
        result = wf.compare(*data(shape)[:2], methods=["ridge", "lasso"], repeats=1)
        with tempfile.TemporaryDirectory() as folder:
            write = partial(write_comparison_report, result, Path(folder))
            write()
            yield versus("a comparison's report", shape, timed(write)[0], None)
