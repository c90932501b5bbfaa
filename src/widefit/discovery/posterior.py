"""Short runs of the sampler that each renew the pool, and then the long run on the pool that they settle on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.discovery.chains import Chains, Draws
from widefit.discovery.nuisance import Nuisance, background_factors
from widefit.discovery.prior import Prior
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.screening import TermScorer, batches, best, columns_of, pair_keys, promising_columns, substitutes
from widefit.discovery.selection import CredibleSet, Inclusions, candidate_sets
from widefit.discovery.targets import LatentRegression
from widefit.discovery.terms import Shortlist

_SHORTLIST = 6000
_SHORTLIST_CELLS = 4e6
_POOL_CELLS = 5e6  # With many rows few terms are in doubt, so a small pool loses nothing.
_PILOT_POOL, _FINAL_POOL = 250, 500
_PILOT_SWEEPS = 24
_FINAL_SWEEPS = (120, 480, 900)  # Each further run is made only if the answer is in doubt.
_CLOSE, _SURE = 0.8, 0.98  # Between these probabilities, the error of a short run can decide whether a set is reported.
_SIGNAL_LIKELY = 2 / 3  # From odds of two to one, a run without a set may only have been too short.
_ROUNDS = 4
_LEADING = 20  # the best terms, whose columns are tried in every shape and with every partner
_MEMORY = 1.5  # the log odds that a term loses each round unless it earns them again


def _capacity(samples: AnalysisRows) -> int:
    """How many columns a shortlist holds."""
    return min(_SHORTLIST, max(int(_SHORTLIST_CELLS / len(samples.y)), 100))


class Candidates:
    """A shortlist of columns with their screened terms, which every regression on one table starts from."""

    def __init__(self, samples: AnalysisRows, columns: Array) -> None:
        self.shortlist = Shortlist(samples, columns)
        self.keys = self.shortlist.singles(columns, screened=True)

    @cached_property
    def terms(self) -> Array:
        return self.shortlist.terms(self.keys)

    @classmethod
    def spread_over(cls, samples: AnalysisRows) -> Candidates:
        """All the columns or, if they are too many, some that are evenly spaced."""
        return cls(samples, samples.spaced_columns(_capacity(samples)))

    def factors(self) -> Array:
        """Those of the background. A row with many gaps is scaled up, or it would seem to lie near the mean."""
        varied = self.shortlist.distinct > 1
        observed = ~np.isnan(self.shortlist.scores[varied])
        shares = (1 / observed.mean(axis=1, dtype=np.float32)) @ observed / len(observed)
        return background_factors(self.shortlist.lines[varied] / np.sqrt(np.maximum(shares, 0.1)))


class Search:
    """The chains for one scale of one response, with the best terms so far and their scores."""

    def __init__(self, chains: Chains, candidates: Candidates) -> None:
        self.chains = chains
        self.candidates = candidates
        self.keys = np.zeros(0, dtype=np.int64)
        self.scores = np.zeros(0)

    def _widen(self, scorer: TermScorer, *, for_pairs: bool) -> None:
        """Shortlist afresh among all columns, if the shortlist does not hold them all."""
        samples = self.candidates.shortlist.samples
        if _capacity(samples) < len(samples.sources):
            alone, paired = promising_columns(samples, scorer, _capacity(samples) // 2)
            known = columns_of(np.r_[self.keys, scorer.members])
            self.candidates = Candidates(samples, np.unique(np.r_[alone, known, paired if for_pairs else known]))

    def _remember(self, keys: Array, scores: Array) -> None:
        keys = np.r_[self.keys, keys]
        scores = np.r_[self.scores, scores]
        order = best(scores, 4 * _FINAL_POOL)
        order = order[np.argsort(-scores[order], kind="stable")]
        order = order[np.sort(np.unique(keys[order], return_index=True)[1])][:_FINAL_POOL]
        self.keys = keys[order]
        self.scores = scores[order]

    def renew(self, stage: int) -> Array:
        """The next pool. Pairs are searched once the features that act alone have been found."""
        scorer = TermScorer(self.chains, self.candidates.shortlist)
        if stage in (0, 2):
            self._widen(scorer, for_pairs=stage == 2)
        candidates = self.candidates
        shortlist = candidates.shortlist
        self.scores = np.minimum(self.scores, 0) - _MEMORY
        earlier = self.keys
        screened = batches(len(candidates.keys), shortlist.samples)
        scores = [scorer.scores(candidates.terms[batch], candidates.keys[batch]) for batch in screened]
        self._remember(candidates.keys, np.concatenate(scores))
        if stage:
            leading = columns_of(np.r_[scorer.members, self.keys[:_LEADING]])
            pairs = pair_keys(shortlist, scorer, leading, all_pairs=stage == 2)
            others = substitutes(shortlist, scorer.members)
            extra = np.unique(np.r_[shortlist.singles(leading, screened=False), pairs, earlier, others])
            for batch in batches(len(extra), shortlist.samples):
                self._remember(extra[batch], scorer.scores(shortlist.terms(extra[batch]), extra[batch]))
        size = min(_FINAL_POOL if stage == _ROUNDS else _PILOT_POOL, int(_POOL_CELLS / len(scorer.residuals.T)) + 20)
        return np.unique(np.r_[self.keys[:size], scorer.members, scorer.outliers()])

    def advance(self, stage: int, sweeps: int) -> Draws:
        """Renew the pool and sample from it."""
        pool = self.renew(stage)
        return self.chains.run(self.candidates.shortlist, pool, sweeps)


class SetPosterior(NamedTuple):
    inclusions: Inclusions
    sets: list[CredibleSet]  # all that could be reported, overlapping
    shortlist: Shortlist


def _in_doubt(posterior: SetPosterior, runs: int) -> bool:
    """After one run, only plain noise and plain findings are settled. After two, all but sets near the limit are."""
    if any(found.probability < _SURE for found in posterior.sets):
        return runs == 1 or any(_CLOSE < found.probability < _SURE for found in posterior.sets)
    return runs == 1 and not posterior.sets and posterior.inclusions.signal() > _SIGNAL_LIKELY


def posterior(
    candidates: Candidates, factors: Array, regression: LatentRegression, prior: Prior, rng: np.random.Generator
) -> SetPosterior:
    """The posterior over models for one regression, and the sets that it supports."""
    nuisance = Nuisance(candidates.shortlist.samples, regression, factors)
    searches = [Search(Chains(nuisance, response, prior, rng), candidates) for response in regression.scales]
    for stage in range(_ROUNDS):
        for search in searches:
            search.advance(stage, _PILOT_SWEEPS)
        if stage == 1:
            searches = [max(searches, key=lambda search: search.chains.fit)]
    search = searches[0]
    draws = search.advance(_ROUNDS, _FINAL_SWEEPS[0])
    shortlist = search.candidates.shortlist
    for runs, sweeps in enumerate([*_FINAL_SWEEPS[1 : 2 if prior.latent_regressions > 1 else None], 0], 1):
        inclusions = Inclusions(draws, prior)
        result = SetPosterior(inclusions, candidate_sets(inclusions, shortlist, regression.label), shortlist)
        if not sweeps or not _in_doubt(result, runs):
            break
        draws = draws.followed_by(search.chains.run(shortlist, draws.keys, sweeps))
    return result
