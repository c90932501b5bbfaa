"""The finished fits of a comparison, by what they are, and how the methods did in cross-validation."""

from collections.abc import Mapping
from functools import cached_property
from typing import cast

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.comparison.collecting import Work
from widefit.comparison.findings import Findings
from widefit.comparison.fits import Description, MethodFit
from widefit.comparison.predictions import cross_validated, on_test_set
from widefit.comparison.predictor import Predictor
from widefit.comparison.scores import Scorer
from widefit.comparison.tasks import WHOLE, ResultKey
from widefit.models.records import Record
from widefit.tables import Dataset


class Finished:
    """A method that fails anywhere is scored nowhere, and is among the `failures`."""

    def __init__(self, data: Dataset, work: Work, results: Mapping[ResultKey, object], final: str | None) -> None:
        self.data, self.work, self._results = data, work, results
        self.predictor = cast(Predictor, results[ResultKey("predictor")])
        self.findings = cast(Findings | None, results.get(ResultKey("findings")))
        self.panels = dict(zip(work.panel_sizes, cast(list[tuple[Array, Record]], results[ResultKey("panels")])))
        self.baselines = [compared.label for compared in work.compared_methods if compared.is_baseline]
        self.fits: dict[str, list[MethodFit]] = {}  # of each method: the one to all rows, and then one for each split
        self.failures: dict[str, str] = {}
        for label, *_ in work.compared_methods:
            fits = [cast(MethodFit, results[ResultKey("fit", k, label)]) for k in range(len(work.splits) + 1)]
            if error := next((fit.error for fit in fits if fit.error), None):
                self.failures[label] = f"The method {label} failed and has no scores: {error}"
            else:
                self.fits[label] = fits
        self.methods = {label: fits for label, fits in self.fits.items() if label not in self.baselines}
        needed = self.failures.keys() & {*self.baselines, final}
        if needed or (self.failures and not self.methods):
            raise InputError(self.failures[min(needed or self.failures)])

    @property
    def baseline(self) -> str:
        """The one to beat."""
        return self.baselines[-1]

    @cached_property
    def descriptions(self) -> dict[str, Description]:
        return {label: cast(Description, fits[WHOLE].description) for label, fits in self.methods.items()}

    @cached_property
    def best(self) -> str:
        return min(self.methods or [self.baseline], key=self.validated.mean)

    def record(self, label: str) -> Record:
        return cast(Record, self._results[ResultKey("record", WHOLE, label)])

    def _scorer(self, by_split: dict[str, list[Array]]) -> Scorer:
        return cross_validated(self.data, self.work.problem.units, self.work.splits, by_split)

    def _predictions(self, label: str) -> list[Array]:
        return [cast(Array, fit.predicted) for fit in self.fits[label][1:]]

    @cached_property
    def validated(self) -> Scorer:
        return self._scorer({label: self._predictions(label) for label in self.fits})

    @cached_property
    def validated_panels(self) -> Scorer:
        """It knows panels by their size, beside the "mean", the "baseline" and the "best" method."""
        splits = [cast(Array, self._results[ResultKey("panels", k + 1)]) for k in range(len(self.work.splits))]
        by_size = {str(size): [split[place] for split in splits] for place, size in enumerate(self.panels)}
        rivals = {"mean": "mean", "baseline": self.baseline, "best": self.best}
        return self._scorer(by_size | {name: self._predictions(label) for name, label in rivals.items()})

    def tested(self, test: Dataset, records: dict[str, Record], validated: Scorer) -> Scorer:
        predictions = self.predictor.predict(list(records.values()), test.values, test.covariates, test.schema)
        return on_test_set(test, dict(zip(records, predictions)), validated)
