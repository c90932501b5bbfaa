"""Choosing the model that a comparison saves, and what to say of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.wording import counted
from widefit.comparison import verdict
from widefit.comparison.domain import Domain
from widefit.comparison.finished import Finished
from widefit.comparison.model import Model
from widefit.comparison.scores import Scorer
from widefit.comparison.settings import Settings
from widefit.comparison.targets import target_of
from widefit.models.records import Record, can_be_saved
from widefit.tables import Dataset


class Choice(NamedTuple):
    label: str
    record: Record
    validated: Scorer
    key: str  # its name among that scorer's predictions
    importance: Array  # of each encoded column


def choose(finished: Finished, panel: pd.DataFrame, settings: Settings) -> Choice:
    """The panel or method that the user asked for, or else whatever has the lowest cross-validated loss."""
    source = finished.predictor.encoder.source
    size = min(panel["size"][panel.as_good], default=None) if settings.panel == "auto" else settings.panel
    if size is not None:
        columns, record = finished.panels[int(size)]
        label = f"a panel of {counted(int(size), 'feature')}"
        return Choice(label, record, finished.validated_panels, str(size), np.bincount(columns, minlength=len(source)))
    label = settings.final or min(finished.fits, key=finished.validated.mean)
    known = finished.descriptions[label].importance if label in finished.descriptions else None
    importance = np.zeros(len(source)) if known is None else known[source]
    return Choice(label, finished.record(label), finished.validated, label, importance)


def in_words(choice: Choice, finished: Finished, test: Dataset | None) -> str:
    """Its scores, unless the verdict has given them."""
    if choice.label in (finished.best, *finished.baselines):
        return ""
    records = {"mean": finished.record("mean"), choice.key: choice.record}
    scorer = choice.validated if test is None else finished.tested(test, records, choice.validated)
    return verdict.saved_in_words(scorer, choice.key, choice.label, test is not None)


def as_model(choice: Choice, finished: Finished, settings: Settings, words: str, domain: Domain) -> Model:
    data, validated = finished.data, choice.validated
    return Model(
        method=choice.label,
        target=data.target,
        verdict=words,
        schema=data.schema,
        predictor=finished.predictor,
        record=choice.record,
        output=target_of(data.family).output(validated.held_out, validated.predictions[choice.key], settings.times),
        domain=domain,
        id_column=data.id_column,
        exposure=settings.exposure,
        layer=settings.layer,
    )


def saving_notes(model: Model, finished: Finished, settings: Settings) -> list[str]:
    """What to know before using or sharing it."""
    lacks_panel = settings.panel == "auto" and model.method in finished.fits
    notes = ["No panel is as good as the best method, so the full model is saved."] * lacks_panel
    if model.method in finished.baselines:
        notes.append(f"The saved model is a baseline ({model.method}), which uses no feature. --final chooses another.")
    elif not can_be_saved(model):
        notes.append(f"No model is saved: {model.method} is not one of widefit's own methods. Choose one with --final.")
    elif model.holds_rows:
        notes.append(
            f"The saved model ({model.method}) contains the training samples' values, so share it only as you would "
            "the data. With --final lasso, or a number for --panel, it does not."
        )
    return notes
