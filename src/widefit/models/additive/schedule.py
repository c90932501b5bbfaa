"""The schedule of a fit: chains from two starts look for good models, and the best go on to be averaged."""

import numpy as np

from widefit._core.arrays import Array
from widefit.models.additive.averaging import Average
from widefit.models.additive.chain import Chain
from widefit.models.additive.space import Space
from widefit.tuning.splits import shuffled_folds

_EAGERNESS = 4.0  # log odds, about what five effects of one size take from each other's evidence at 100 rows
_PLENTY = 300  # With this many rows, effects hide each other only if they are too many for the model.
_LEAST_ROUNDS = 2
_MOST_ROUNDS = 4
_PROMISING = 0.25  # The second start is explored if it already has this share of what the first chain gained.
_EAGER_SWEEPS = 2
_BIRTHS = 6
# Differences of log posterior. A chain's score varies by a few units from one sweep to the next.
_DISTINCT = 2.0  # A start that gains less on the plain one is the plain one.
_CLOSE = 6.0  # A chain this near the best is averaged too.
_RISING = 15.0  # A chain that gained this much in its last round is given another.
_OUT_OF_REACH = 10.0  # A chain this far behind seldom catches up.
_FOLDS = 10
_LARGE_FOLD = 0.15  # Models drawn without a larger share of the rows are too poor to be averaged.
_ENOUGH_STEPS = 50


def _round(chain: Chain, births: int, background: bool) -> list[float]:
    """Some sweeps, and the log posterior after each.

    Several effects of one size hide each other, so features are let in more eagerly than they deserve, and then
    judged fairly. Unless `background`, the noise and the dense part wait until the terms have had their chance.
    """
    scores = []
    for sweep in range(_EAGER_SWEEPS + 1):
        eager = sweep < _EAGER_SWEEPS
        chain.eagerness = _EAGERNESS * (eager and chain.space.target.freedom < _PLENTY)
        chain.sweep(births)
        chain.rescale()
        if background or not eager:
            chain.update_noise()
            chain.update_dense(anywhere=not eager)
        scores.append(chain.log_posterior())
    return scores


def _best_chains(space: Space, rng: np.random.Generator, effort: float) -> list[Chain]:
    """A chain rarely moves between explaining the data by terms and by outliers or the dense part, hence two starts."""
    plain, other = Chain(space, rng), Chain(space, rng)
    for _ in range(2):
        other.update_noise(2.0 ** np.arange(-24, 2))
    other.update_dense(anywhere=True)
    null = plain.log_posterior()
    births = _BIRTHS + space.most_features // 5
    scores = {plain: _round(plain, births, background=False)}
    if effort > 1 or other.log_posterior() - null > max(_DISTINCT, _PROMISING * (scores[plain][-1] - null)):
        scores[other] = _round(other, births, background=True)

    def best() -> float:
        return max(own[-1] for own in scores.values())

    for done in range(1, round(_MOST_ROUNDS * effort)):
        for chain, own in sorted(scores.items(), key=lambda item: -item[1][-1]):
            untried = done < _LEAST_ROUNDS * effort and (effort > 1 or (chain.terms and space.target.freedom < _PLENTY))
            rising = own[-1] - own[max(len(own) - _EAGER_SWEEPS - 2, 0 if done > 1 else 1)] > _RISING
            if (untried or rising) and own[-1] > best() - _OUT_OF_REACH:
                own += _round(chain, _BIRTHS, background=chain is other)
    return [chain for chain, own in scores.items() if own[-1] >= best() - _CLOSE]


def sample_models(average: Average, groups: Array | None, rng: np.random.Generator, effort: float) -> None:
    """Add a model to the average after each sweep.

    Each sweep is blind to one fold, and redraws every term. So the fold's errors come from terms that were chosen
    without it. On plenty of rows those terms are averaged too, with coefficients from all the rows. On few, a blind
    sweep loses the faintest terms, so one with all the rows follows it.
    """
    chains = _best_chains(average.space, rng, effort)
    n = len(average.space.target.y)
    start = sum(chain.steps for chain in chains)
    cycles = max(1, round(effort))
    for cycle in range(2 * cycles):
        folds = shuffled_folds(n, _FOLDS, groups, int(rng.integers(2**32))) if groups is None or groups.any() else []
        for k in range(_FOLDS):
            chain = chains[k % len(chains)]
            if k < len(folds):
                rows = folds[k][1]
                average.add_errors(rows, chain.sweep_without(rows, births=2))
            if average.space.target.freedom < _PLENTY or k >= len(folds) or len(rows) > _LARGE_FOLD * n:
                chain.sweep(births=2)
            if k // len(chains) % 2:
                chain.update_dense()
                chain.rescale()
            else:
                chain.update_noise()
            average.add(chain)
        # Small models are cheap, and doubtful terms need more draws.
        enough = sum(chain.steps for chain in chains) - start >= _ENOUGH_STEPS * effort
        if cycle + 1 >= cycles and (enough or average.inclusions.max() < average.count / 3):
            return
