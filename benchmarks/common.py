"""What the benchmark scripts share."""

import numpy as np
import pandas as pd

from widefit.workers import Workers


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    rows = [list(table.columns), ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows) + "\n"


def gather(function, tasks, jobs=None) -> pd.DataFrame:
    """The rows that function(task) returns, for every task, computed on all cores."""
    return pd.DataFrame([row for rows in Workers(jobs).run(function, list(tasks)) for row in rows])
