import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from widefit.cli import app

os.environ.setdefault("WIDEFIT_BOUNDSCHECK", "1")  # No kernel has been imported yet, and workers inherit it.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def wide(rng):
    X = rng.standard_normal((40, 120))
    return X, 3 * X[:, 0] - 2 * X[:, 1] + 0.5 * rng.standard_normal(40)


@pytest.fixture
def frame(rng):
    """A user's table: IDs as the index, twelve genes, and a target that two of them drive."""
    table = pd.DataFrame(
        rng.normal(5, 1, (30, 12)).round(4), [f"S{i}" for i in range(30)], [f"g{j}" for j in range(12)]
    )
    return table.assign(y=(2 * table.g0 - table.g1 + rng.normal(0, 0.3, 30)).round(4)).rename_axis("sample")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a scratch folder and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke
