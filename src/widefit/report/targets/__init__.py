"""The parts of a comparison's report that depend on the family."""

from widefit.comparison.result import Outcome
from widefit.report.targets.base import TargetView
from widefit.report.targets.classes import ClassView
from widefit.report.targets.counts import CountView
from widefit.report.targets.numeric import NumericView
from widefit.report.targets.survival import SurvivalView

VIEWS: dict[str, type[TargetView]] = {
    "numeric": NumericView,
    "classes": ClassView,
    "survival": SurvivalView,
    "counts": CountView,
}


def view_of(outcome: Outcome) -> TargetView:
    return VIEWS[outcome.family.name](outcome)
