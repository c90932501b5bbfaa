"""Our means beside those of the published study.

Usage: published.py REFERENCE_FOLDER RUN_FOLDER..., where each run folder is the --out of a published preset.
"""

import sys
from pathlib import Path

import pandas as pd
from common import markdown

KEYS = ["signal", "n_features", "noise", "method"]
TOLERANCES = {"ridge": (1e-6, 1e-6), "lasso": (0.01, 0.02), "forest": (0.04, 0.07)}

reference = Path(sys.argv[1])
published = pd.read_csv(reference / "published.csv")
expected = pd.concat([published[published.method != "lasso"], pd.read_csv(reference / "lasso_exact.csv")])
results = pd.concat(pd.read_csv(Path(folder) / "results.csv") for folder in sys.argv[2:])
ours = results.groupby(KEYS, sort=False)[["mse", "top5", "top10"]].mean()
table = ours.join(expected.set_index(KEYS)[["mse", "top5", "top10"]].add_suffix("_reference")).reset_index()
table["mse_gap"] = (table.mse / table.mse_reference - 1).abs()
table["top_gap"] = pd.concat([(table[k] - table[f"{k}_reference"]).abs() for k in ("top5", "top10")], axis=1).max(
    axis=1
)
print(f"{len(results)} fits, {results.error.notna().sum()} failed, {results.fit_seconds.sum():.0f} s of fitting\n")
print(markdown(table.groupby("method")[["mse_gap", "top_gap"]].max().reset_index()))
for method, (mse, top) in TOLERANCES.items():
    missed = table[(table.method == method) & ((table.mse_gap > mse) | (table.top_gap > top + 1e-9))]
    if len(missed):
        print(f"Outside the tolerance:\n\n{markdown(missed)}")
for metric, digits in (("mse", ".4g"), ("top5", ".2f"), ("top10", ".2f")):
    pairs = [f"{a:{digits}} / {b:{digits}}" for a, b in zip(table[metric], table[f"{metric}_reference"])]
    wide = table.assign(pair=pairs).pivot_table("pair", KEYS[:3], "method", "first", sort=False)
    print(f"### {metric}\n\n{markdown(wide.reset_index().astype({'n_features': str}))}")
