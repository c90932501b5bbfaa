"""model.npz: arrays and JSON in a zip, never pickle."""

import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from widefit import __version__
from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.spelling import python_messages
from widefit._runtime.files import replacing
from widefit.comparison.earlier_formats import from_format_1, from_format_2
from widefit.comparison.model import Model
from widefit.discovery import panels  # noqa: F401  Importing a record's module makes its kind known.
from widefit.models import registry  # noqa: F401
from widefit.models.records import can_be_saved, flatten, rebuild

FORMAT_VERSION = 3
_WORTH_COMPRESSING = 2**23  # bytes. Measurements shrink little, and more of them would take seconds.
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, RuntimeError)


def save_model(model: Model, path: Path) -> None:
    if not can_be_saved(model):
        raise InputError(
            f"{model.method!r} is not one of widefit's own methods, so it could be saved only by pickling. "
            "Choose one of those with --final."
        )
    arrays: dict[str, Array] = {}
    about = {"format": FORMAT_VERSION, "widefit": __version__, "model": flatten(model, "model", arrays)}
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    small = sum(array.nbytes for array in arrays.values()) <= _WORTH_COMPRESSING
    with replacing(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if small else np.savez)(file, **arrays)  # type: ignore[arg-type]


def _try_out(model: Model) -> None:
    """Arrays that do not fit together fail here rather than later, or inside a kernel."""
    model.record.used(model.predictor.width)
    model.predict_table(np.full((1, len(model.schema.names)), np.nan), 0.5)


@python_messages
def load_model(path: str | Path) -> Model:
    """Read a saved model, from this release or an earlier one.

    Parameters
    ----------
    path : str or Path
        The model.npz that `compare` or `Model.save` wrote.
    """
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as arrays:
            about = json.loads(arrays["about"].tobytes())
            if about["format"] <= FORMAT_VERSION:
                model = from_format_1(about, arrays) if about["format"] == 1 else rebuild(about["model"], arrays)
                model = from_format_2(model) if about["format"] <= 2 else model
                _try_out(model)
                return model
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        cure = "Give the model.npz that `widefit compare` wrote."
        raise InputError(f"Cannot read {path}: {error.strerror}. {cure}") from error
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cure = "Restore a copy, or run `widefit compare` again."
        raise InputError(f"{path} is damaged, or is not a widefit model. {cure}") from error
    raise InputError(f"{path} has format {about['format']}, from a newer widefit. Upgrade widefit to open it.")
