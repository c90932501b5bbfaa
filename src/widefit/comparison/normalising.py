"""What the assay calls for before any modelling."""

import numpy as np
from scipy.special import fdtrc

from widefit.comparison.problem import Problem
from widefit.matrix import Matrix
from widefit.matrix.scaling import centred, orthonormal, standardised
from widefit.tables.depth import learn_reference, size_factors
from widefit.tables.preprocessing import step_of

# A depth that goes with the target less clearly than this cannot earn a claim, and the features say still less.
_CONFOUNDED = 0.05


def _depth_goes_with_target(problem: Problem, counts: Matrix) -> bool:
    depths = standardised(np.log(size_factors(counts, learn_reference(counts))))
    basis = orthonormal(centred(problem.family.regression_scores(problem.y, np.ones(len(depths))).T).T)
    explained, rank = np.sum((depths @ basis) ** 2) / len(depths), basis.shape[1]
    left = len(depths) - rank - 1
    return bool(fdtrc(rank, left, explained / max(1 - explained, 1e-12) * left / rank) < _CONFOUNDED)


def normalised(problem: Problem, measured: Matrix, notes: list[str]) -> Problem:
    """For counts, with steps that remove the depth before the user's own, and a logarithm if there are none."""
    if problem.assay != "counts":
        return problem
    steps = problem.steps or ("log1p",)
    ending = " Then they are modelled as log(1 + count)." * (not problem.steps)
    if measured.range[0].min() >= 0 and "thin" not in steps and _depth_goes_with_target(problem, measured):
        notes.append(f"Sequencing depth goes with the target, so all samples are thinned to one depth.{ending}")
        return problem._replace(steps=("thin", *steps))
    if any(step_of(step).removes_depth for step in steps):
        return problem
    notes.append(f"Each sample's counts are divided by its depth, against a reference from the training rows.{ending}")
    return problem._replace(steps=("depth", *steps))
