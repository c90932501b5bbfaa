"""Times `widefit compare` from file to report, with its peak memory, beside an earlier release in the same run.

Usage: compare.py [PART ...] [--baseline COMMIT]. It needs GNU time. All parts take about an hour.
  default    the default comparison beside the baseline's, one worker
  array      ridge and lasso on a methylation array beside the baseline's
  workers    two workers against one
  genotypes  ridge and lasso with discoveries on a PLINK fileset
  stages     the seconds of each stage, for each family, at fixed shapes and at random ones
  tall       the same at 100,000 x 50, with one repeat
  compile    the first comparison on a machine, less the second
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from common import markdown

ROOT = Path(__file__).parents[1]
FAMILIES = {"numeric": [], "classes": [], "survival": ["--event", "event"], "counts": ["--family", "counts"]}
LINEAR = ["--methods", "ridge,lasso"]
# The command, with a clock around the function that does each stage.
STAGED = """
import gc, sys, time
gc.set_threshold(200_000)
start = time.perf_counter()
from widefit.api import comparing
from widefit.cli import app
from widefit.comparison import run, tasks
import widefit.report.comparison_report
seconds = {"import": time.perf_counter() - start}
def timing(stage, module, name):
    function = getattr(module, name)
    def timed(*arguments, **options):
        start = time.perf_counter()
        value = function(*arguments, **options)
        seconds[stage] = seconds.get(stage, 0) + time.perf_counter() - start
        return value
    setattr(module, name, timed)
timing("read", comparing, "datasets_from_files")
timing("checks", run, "prepare")
timing("folds", run.Collector, "run")
timing("discoveries", tasks, "find")
timing("scores", run, "conclude")
timing("report", comparing, "_write_tables_and_report")
app(standalone_mode=False)
seconds["folds"] -= seconds["discoveries"]
print(",".join(f"{stage}={value}" for stage, value in seconds.items()))
gc.freeze()
"""


def outcome(X, family, rng):
    """Three lines, a curve and an interaction, which explain two thirds of the variance."""
    Z = (X[:, :50:10] - X[:, :50:10].mean(axis=0)) / X[:, :50:10].std(axis=0)
    signal = Z[:, :3].sum(axis=1) + Z[:, 3] ** 2 / 2 + Z[:, 0] * Z[:, 4] / 2
    eta = (signal - signal.mean()) / signal.std()
    noisy = eta + 0.7 * rng.standard_normal(len(X))
    if family == "survival":
        return {"y": rng.exponential(np.exp(-eta)).round(5), "event": rng.integers(0, 2, len(X))}
    if family == "counts":
        return {"y": rng.poisson(3 * np.exp(np.minimum(eta, 4) / 2))}
    return {"y": np.where(noisy > 0, "case", "control") if family == "classes" else noisy}


def write_table(path, rows, features, family="numeric"):
    """Features in blocks of ten that correlate at 0.5."""
    rng = np.random.default_rng(rows + features)
    X = rng.standard_normal((rows, features))
    X += rng.standard_normal((rows, -(-features // 10))).repeat(10, axis=1)[:, :features]
    X, first = X.round(4), pd.DataFrame(outcome(X, family, rng))
    if features <= 50_000:
        pa.csv.write_csv(pa.table({**first, **{f"f{j}": column for j, column in enumerate(X.T)}}), path)
        return [path, *FAMILIES[family]]
    # An array comes with its probes in rows, and a sheet of samples.
    ids, sheet = [f"s{i}" for i in range(rows)], path.with_suffix(".samples.csv")
    pa.csv.write_csv(pa.table({"probe": [f"cg{j}" for j in range(features)], **dict(zip(ids, X))}), path)
    first.set_axis(pd.Index(ids, name="id")).to_csv(sheet)
    return [path, "--transpose", "--samples", sheet, *FAMILIES[family]]


def write_genotypes(path, rows, variants):
    from bed_reader import to_bed

    rng = np.random.default_rng(0)
    frequency, X = rng.uniform(0.05, 0.5, variants).astype(np.float32), np.empty((rows, variants), np.int8)
    for row in X:
        row[:] = (rng.random((2, variants), np.float32) < frequency).sum(axis=0)
    ids, sheet = [f"s{i}" for i in range(rows)], path.with_suffix(".samples.csv")
    pd.DataFrame({"IID": ids, **outcome(X, "numeric", rng)}).to_csv(sheet, index=False)
    X[rng.integers(0, rows, X.size // 200), rng.integers(0, variants, X.size // 200)] = -127
    to_bed(path, X, {"iid": ids})
    return [path, "--samples", sheet]


class Runner:
    def __init__(self, scratch, baseline):
        self.scratch, self.baseline, self._warm = scratch, baseline, set()
        archive = subprocess.run(["git", "archive", baseline, "src"], cwd=ROOT, capture_output=True, check=True)
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(scratch, filter="data")

    def once(self, arguments, source=ROOT, jobs=1, program=("-m", "widefit"), **environment):
        """The seconds, the main process's peak memory in GB, and the last line of the output."""
        usual = {"PYTHONPATH": str(source / "src"), "PYTHONDONTWRITEBYTECODE": "", "OPENBLAS_NUM_THREADS": "1"}
        environment = os.environ | usual | environment
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as output:
            command = [sys.executable, *program, "compare", *arguments, "--target", "y", "--jobs", jobs, "--out", out]
            start = time.perf_counter()
            # GNU time starts it, or else the peak would begin at this process's size.
            measured = ["time", "--format", "%M", *map(str, command)]
            subprocess.run(measured, env=environment, stdout=output, stderr=output, check=True)
            seconds = time.perf_counter() - start
            output.seek(0)
            *_, last, kilobytes = output.read().splitlines()
        return seconds, int(kilobytes) * 1024 / 1e9, last

    def __call__(self, arguments, source=ROOT, family="numeric", **options):
        """After small runs that compile the kernels."""
        if (source, family) not in self._warm:
            self._warm.add((source, family))
            for shape in ((40, 3000), (400, 60)):
                self.once(
                    [*write_table(self.scratch / "small.csv", *shape, family), "--repeats", 1, "--folds", 3], source
                )
        return self.once(arguments, source, **options)

    def beside_baseline(self, job, shape, target, options=()):
        arguments = [*write_table(self.scratch / "table.csv", *shape), *options]
        (seconds, memory, _), (before, memory_before, _) = self(arguments), self(arguments, self.scratch)
        times = {"seconds": seconds, "peer": self.baseline, "peer seconds": before, "ratio": before / seconds}
        return {"job": job, "shape": shape, **times, "target": target, "GB": memory, "peer GB": memory_before}


def default(run):
    for shape in ((100, 2000), (100, 20_000), (1000, 2000)):
        yield run.beside_baseline("default", shape, 0.95)


def array(run):
    yield run.beside_baseline("ridge and lasso", (100, 450_000), 0.95, LINEAR) | {"allowed GB": 2}


def workers(run):
    for shape in ((100, 2000), (100, 20_000), (1000, 2000)):
        arguments = write_table(run.scratch / "table.csv", *shape)
        one, two = (run(arguments, jobs=jobs)[0] for jobs in (1, 2))
        times = {"seconds": two, "peer": "one worker", "peer seconds": one, "ratio": one / two}
        yield {"job": "default, two workers", "shape": shape, **times, "target": 1.7}


def genotypes(run, shape=(2000, 200_000)):
    seconds, memory, last = run([*write_genotypes(run.scratch / "set.bed", *shape), *LINEAR], program=("-c", STAGED))
    sizes = {"GB": memory, "allowed GB": 4 * np.prod(shape) / 1e9 + 1}
    yield {"job": "ridge and lasso, .bed", "shape": shape, "seconds": seconds, **sizes, **by_stage(last)}


def by_stage(line):
    return {stage: float(value) for stage, value in (part.split("=") for part in line.split(","))}


def staged(run, family, shape, *options):
    arguments = [*write_table(run.scratch / "table.csv", *shape, family), *options]
    seconds, memory, last = run(arguments, family=family, program=("-c", STAGED))
    return {"job": " ".join([family, *options]), "shape": shape, "seconds": seconds, "GB": memory, **by_stage(last)}


def stages(run):
    rng = np.random.default_rng()
    for family in FAMILIES:
        drawn = tuple(int(size) for size in np.exp(rng.uniform(np.log([30, 50]), np.log([400, 10_000]))))
        for shape in ((100, 2000), (100, 20_000), (1000, 2000), drawn):
            yield staged(run, family, shape)


def tall(run):
    for family in FAMILIES:
        yield staged(run, family, (100_000, 50), "--repeats", "1")


def compiling(run):
    for family in ("numeric", "classes"):
        arguments = write_table(run.scratch / "table.csv", 100, 2000, family)
        with tempfile.TemporaryDirectory() as cache:
            first, second = (run.once(arguments, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        yield {"job": f"compiling, {family}", "shape": (100, 2000), "seconds": first - second, "allowed seconds": 30}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default, array, workers, genotypes, stages, tall)} | {
        "compile": compiling
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--baseline", default="fcca0eb", help="by default release 0.2.0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch), options.baseline)
        for part in options.parts:
            table = pd.DataFrame(parts[part](runner))
            table["shape"] = [f"{rows}x{features}" for rows, features in table["shape"]]
            table.to_csv(ROOT / "benchmarks" / "results" / f"compare_{part}.csv", index=False, float_format="%.4g")
            print(markdown(table), flush=True)
