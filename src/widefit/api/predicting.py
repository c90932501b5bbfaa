"""Predicting the samples of a file with a saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from widefit._runtime.files import refuse_to_overwrite, write_csv
from widefit.api.arguments import file_reading, listed
from widefit.comparison.model import Model
from widefit.comparison.model_file import load_model
from widefit.tables import Roles, new_samples_from_file


def predict_file(
    model: Path,
    data: Path,
    out: Path,
    *,
    level: float,
    times: str | None = None,
    drop: str | None = None,
    features: Sequence[str] | None = None,
    **options: Any,
) -> tuple[Model, pd.DataFrame]:
    """Writes the predictions. `options` are those with which `compare_file` reads."""
    reading = file_reading(**options)
    refuse_to_overwrite([out], [model, data, *reading.sample_files])
    loaded = load_model(model)
    if reading.layer is None and data.suffix.lower() == ".h5ad":
        reading = reading._replace(layer=loaded.layer)
    covariates = loaded.schema.names[loaded.schema.is_covariate].tolist()
    roles = Roles(loaded.target, covariates, drop=listed(drop), span=features, exposure=loaded.exposure)
    new = new_samples_from_file(data, reading, roles, loaded.needed_features, loaded.id_column)
    table = loaded.predict_table(new, level, times=listed(times) or None)
    write_csv(table, out)
    return loaded, table
