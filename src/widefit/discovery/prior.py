"""The model behind the discoveries, and its prior. Every constant here moves an answer.

    z = C g + sum over terms t in M of b_t f_t(X) + u_group + w + e

z is the target or its hidden normal response, C the intercept and covariates, and f_t a standardised term.

    e ~ N(0, s2 / weight)        s2 ~ inverse gamma, worth NOISE_FREEDOM rows        g is flat
    b_t ~ N(0, v s2)             v is on a grid (`slab_prior`); an outlier's shift has its own v (terms.py)
    w ~ N(0, h s2 K)             K is the rows' similarity over all features, and h is one of BACKGROUNDS
    u ~ N(0, r s2)               r is uniform on a grid (nuisance.py)

The odds of m + 1 terms against m are FIRST_TERM for m = 0, and SIZE_DECAY (m - 1 + SIZE_SHAPE) / m after that. The next
term's kind has a chance in proportion to KIND_WEIGHTS plus the model's terms of that kind, its shape the `share` in
terms.py, and each of its features the chance _REPEAT if the model has it already, and 1 / p if not.
"""

import numpy as np

from widefit._core.arrays import Array
from widefit.discovery.terms import INTERACTION, KIND_OF, OUTLIER, SHAPES, parts_of

# There is no term, or one and a negative binomial number more: five in all on average. A geometric prior has a longer
# tail, where many faint terms imitate the background and some of them pass for findings.
FIRST_TERM, SIZE_SHAPE, SIZE_DECAY = 0.3, 3.0, 0.55
NO_TERM = 1 / (1 + FIRST_TERM / (1 - SIZE_DECAY) ** SIZE_SHAPE)
# The odds of a first outlying row, and of each further one: about even that a table has any, and then a few.
FIRST_OUTLIER, NEXT_OUTLIER = 0.3, 0.7
NOISE_FREEDOM = 1.0  # as weak as a proper prior can usefully be
# Lines, curves, steps and interactions. Two terms in three are lines, until the model's own few terms say otherwise.
KIND_WEIGHTS = np.array([2.0, 0.45, 0.25, 0.3])
_REPEAT = 0.1  # A curve is often a line plus a bend, so a feature that is in the model is a likely place for more.
# Steps of about three, which the data can just tell apart. The far end is for spectra, and is dropped if not needed.
BACKGROUNDS = np.array([0.0, 0.15, 0.5, 1.5, 5.0, 25.0, 150.0, 1e3, 1e4, 1e5, 1e6, 1e7])
# Half of all targets have none. One that outweighs the noise fits a few large effects almost as well as they do
# themselves, so it needs evidence.
BACKGROUND_PRIOR = np.r_[0.5, 0.26, 0.21, 0.012, 0.004, np.full(7, 0.002)]
# The largest v, and the noise's prior sum of squares. A number may be all but noiseless. Bounds cannot show that, and a
# hidden response has variance 1, of which a good part is taken to be noise.
LARGEST_SLAB, LARGEST_HIDDEN_SLAB = 1e5, 6.0
NOISE_FLOOR, HIDDEN_NOISE = 1e-8, 0.3
_SHARES = np.array([shape.share for shape in SHAPES])


class Prior:
    """The prior odds of terms. Every feature has the same, however many columns it takes."""

    def __init__(self, sources: Array, rows: int, latent_regressions: int) -> None:
        self.sources = sources
        self.widths = np.bincount(sources)
        self.rows = rows
        self.latent_regressions = latent_regressions
        # With a handful of features, each would otherwise be as likely as not to matter before any data were seen.
        self.new_feature_odds = 1 / (_REPEAT * max(len(self.widths), 1 / _REPEAT) * latent_regressions)

    def features(self, keys: Array) -> tuple[Array, Array]:
        """Each term's first and second feature, or -1."""
        shapes, columns, partners = parts_of(keys)
        kinds = KIND_OF[shapes]
        first = np.where(kinds == OUTLIER, -1, self.sources.take(columns, mode="clip"))
        return first, np.where(kinds == INTERACTION, self.sources.take(partners, mode="clip"), -1)

    def odds(self, keys: Array) -> Array:
        """Within its kind, for a term whose features are in the model."""
        first, second = self.features(keys)
        odds = np.where(first < 0, 1 / self.rows, _REPEAT / self.widths[first])
        return odds * np.where(second < 0, 1, 2 * _REPEAT / self.widths[second]) * _SHARES[parts_of(keys)[0]]

    def typical_log_odds(self, keys: Array, present: Array | None = None) -> tuple[Array, Array]:
        """With the chance of the kind, for terms on new features; and what they gain from those that are present."""
        kinds = KIND_OF[parts_of(keys)[0]]
        features = np.array(self.features(keys))
        log_odds = np.log(self.odds(keys) * np.r_[KIND_WEIGHTS / KIND_WEIGHTS.sum(), 1.0][kinds])
        familiar = 0 if present is None else present[features].sum(axis=0)
        novelty = np.log(self.new_feature_odds)
        return log_odds + novelty * (features >= 0).sum(axis=0), -novelty * familiar


def slab_prior(rows: int, largest: float) -> tuple[Array, Array]:
    """The grid starts at effects of two standard errors: a smaller one is as good as none. Its prior falls past 1."""
    slabs = 4 / rows * 2.5 ** np.arange(np.log(largest * rows / 4) / np.log(2.5) + 1)
    priors = np.sqrt(slabs) / (0.5 + slabs)
    return slabs, np.log(priors / priors.sum())
