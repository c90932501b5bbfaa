"""What a comparison tells its user for each family: safe limits, calibrated output, and scores in words."""

from widefit._core.arrays import Array
from widefit.comparison.targets.base import HeldOut, Output, Target
from widefit.comparison.targets.classes import ClassTarget
from widefit.comparison.targets.counts import CountTarget
from widefit.comparison.targets.numeric import NumericTarget
from widefit.comparison.targets.survival import SurvivalTarget
from widefit.families import Family

TARGETS: dict[str, type[Target]] = {
    "numeric": NumericTarget,
    "classes": ClassTarget,
    "survival": SurvivalTarget,
    "counts": CountTarget,
}


def target_of(family: Family, validated: tuple[HeldOut, Array] | None = None) -> Target:
    return TARGETS[family.name](family, validated)


__all__ = ["TARGETS", "Output", "Target", "target_of"]
