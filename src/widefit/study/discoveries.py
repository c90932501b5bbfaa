"""Discoveries as a method of a study."""

from dataclasses import dataclass
from typing import Any, ClassVar

from widefit._core.arrays import Array, shares
from widefit._core.checks import real_number
from widefit._core.errors import InputError
from widefit.discovery.sets import find_sets
from widefit.families import Family


@dataclass(frozen=True)
class Discoveries:
    NAME: ClassVar = "discoveries"

    fdr: float = 0.1

    @classmethod
    def of(cls, params: dict[str, Any]) -> Discoveries:
        for key in params.keys() - {"fdr"}:
            raise InputError(f"The method {cls.NAME!r} has no parameter {key!r}. It takes only 'fdr'.")
        return cls(real_number("fdr", params.get("fdr", cls.fdr), 1e-6, 1 - 1e-6))

    def scored(self, X: Array, y: Array, family: Family, informative: Array, seed: int) -> tuple[dict[str, Any], Array]:
        """What the sets got right, and each feature's importance. A set is true if it holds an informative feature."""
        found = find_sets(X, y, family, fdr=self.fdr, seed=seed)
        planted = set(informative.tolist())
        sets = [set(features) for features in found.table.features]
        true = [features for features in sets if features & planted]
        named = set().union(*sets)
        record = {
            "n_sets": len(sets),
            "n_false_sets": len(sets) - len(true),
            "weighted_finds": sum(1 / len(features) for features in true),
            "n_selected": len(named),
            "n_correct": len(named & planted),
        }
        return record, shares(found.inclusion)
