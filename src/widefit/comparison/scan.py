"""The associations of a table by themselves, without any predictor."""

from functools import partial
from typing import NamedTuple

import pandas as pd

from widefit._core.spelling import spelled
from widefit._core.wording import counted
from widefit._runtime.console import Messenger
from widefit._runtime.threads import one_blas_thread
from widefit.comparison.analysis import Analysis
from widefit.comparison.findings import annotated
from widefit.comparison.preparation import prepare
from widefit.comparison.settings import Settings
from widefit.discovery.mixed_model import Heritability
from widefit.families import Family
from widefit.tables import Dataset
from widefit.tables.loci import loci_of

_STAGE, _USUAL_PASSES = "Testing", 25


class AssociationScan(NamedTuple):
    target: str
    family: Family
    rows: int
    table: pd.DataFrame
    loci: pd.DataFrame | None
    is_genomic: bool
    heritability: Heritability | None
    inflation: float
    fdr: float
    alerts: list[str]
    notes: list[str]

    def __str__(self) -> str:
        found, tested = int((self.table.q_value <= self.fdr).sum()), counted(self.table.p_value.count(), "feature")
        text = (
            f"Of {tested} tested in {self.rows:,} samples, {found:,} {'is' if found == 1 else 'are'} associated with "
        )
        text += f"{self.target} at a false discovery rate of {100 * self.fdr:.3g}%."
        if self.is_genomic:
            text += f" The tests allow for relatedness, and their inflation is {self.inflation:.2f}."
        return f"{text} {self.heritability.in_words(self.family)}" if self.heritability else text


def scan_table(data: Dataset, settings: Settings, n_jobs: int, messenger: Messenger) -> AssociationScan:
    for note in data.notes:
        messenger.say(note)
    with messenger.announcing_compilation(), one_blas_thread:
        problem, alerts, notes = prepare(data, None, settings, inspect_columns=False)
        for text in [*notes, *(f"Check this: {alert}" for alert in alerts)]:
            messenger.say(text)
        analysis = Analysis(problem)
        with messenger.stages({_STAGE: _USUAL_PASSES * data.family.outputs}) as advance:
            table, heritability, inflation = analysis.associations(n_jobs, partial(advance, _STAGE))
    names, about = problem.feature_names, data.about_features
    table = table.assign(feature=names[table.feature])
    return AssociationScan(
        target=data.target,
        family=data.family,
        rows=len(analysis.rows),
        table=annotated(table, "feature", None if about is None else about.rename_axis("feature").reset_index()),
        loci=loci_of(names, about),
        is_genomic=analysis.is_genomic,
        heritability=heritability,
        inflation=inflation,
        fdr=settings.fdr,
        alerts=list(map(spelled, alerts)),
        notes=list(map(spelled, [*data.notes, *notes])),
    )
