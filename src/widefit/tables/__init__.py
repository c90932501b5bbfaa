"""Users' tables: reading them, and turning them into numbers. Other packages import from here."""

from widefit.tables.dataset import Dataset, datasets_from_files, new_samples_from_file, select, select_like
from widefit.tables.in_memory import datasets_from_python, samples_from_python
from widefit.tables.new_values import NewValues, values_like
from widefit.tables.options import Reading
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples, read_samples
from widefit.tables.schema import Schema, level_keys
from widefit.tables.targets import FEWEST_ROWS

__all__ = [
    "FEWEST_ROWS",
    "Dataset",
    "NewValues",
    "Reading",
    "Roles",
    "Samples",
    "Schema",
    "datasets_from_files",
    "datasets_from_python",
    "level_keys",
    "new_samples_from_file",
    "read_samples",
    "samples_from_python",
    "select",
    "select_like",
    "values_like",
]
