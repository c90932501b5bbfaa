"""Tables on which nothing can be predicted, made odd in the ways that real ones are.

A way takes a matrix and a generator, and gives X, y and options for `compare`.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

WAYS = {}


def way(function):
    WAYS[function.__name__] = function
    return function


def matrices(suite):
    """The paths of the real matrices that have at least 40 rows."""
    paths = (path for kind in ("regression", "classes", "survival") for path in sorted(suite.glob(f"{kind}/*.npz")))
    return [path for path in paths if len(np.load(path)["X"]) >= 40]


def draw(name, X, seed):
    """From 40 to 150 shuffled rows and at most 500 varied columns of a matrix."""
    rng = np.random.default_rng(seed)
    X = np.where(np.isnan(X), np.nanmean(X, axis=0), X)[rng.permutation(len(X))[: rng.integers(40, 151)]]
    varied = np.flatnonzero((np.median(X, axis=0) != X).mean(axis=0) > 0.1)
    return WAYS[name](X[:, np.sort(rng.permutation(varied)[:500])].astype(float), rng)


def standardised(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def main_direction(X):
    leading = np.linalg.svd(standardised(X).clip(-5, 5), full_matrices=False)[0][:, 0]
    return standardised(leading).clip(-2.5, 2.5)


def confounder(X, rng):
    """A covariate that the features can largely predict."""
    return main_direction(X) + 0.5 * rng.standard_normal(len(X))


def times(rng, hazard, follow_up=1.5):
    time, censoring = rng.exponential(1 / hazard), rng.exponential(follow_up, len(hazard))
    return np.c_[np.minimum(time, censoring), time <= censoring]


# Odd numbers


@way
def plain(X, rng):
    return X, rng.standard_normal(len(X)), {}


@way
def wild_value(X, rng):
    return X, np.r_[10 ** rng.uniform(1.3, 3), rng.standard_normal(len(X) - 1)], {}


@way
def skewed(X, rng):
    return X, rng.lognormal(0, 1.5, len(X)), {}


@way
def uneven_noise(X, rng):
    return X, rng.standard_normal(len(X)) * np.exp(0.8 * main_direction(X)), {}


@way
def heavy_tails(X, rng):
    return X, rng.standard_cauchy(len(X)), {}


@way
def mostly_zero(X, rng):
    """An amount that is below the limit of detection in four samples of five."""
    return X, rng.lognormal(0, 1, len(X)) * (rng.permutation(len(X)) % 5 == 0), {}


@way
def uneven_weights(X, rng):
    return X, rng.standard_normal(len(X)), {"sample_weight": rng.lognormal(0, 1.5, len(X))}


# Odd features


@way
def failed_sample(X, rng):
    """One sample is wild in its target and in all its features."""
    X[0] += 15 * X.std(axis=0) * rng.standard_normal(X.shape[1])
    return X, np.r_[12.0, rng.standard_normal(len(X) - 1)], {}


@way
def rare_features(X, rng):
    """Each feature is seen in a few samples, so some coincide with the largest values of a skewed target."""
    seen = np.quantile(X, 0.85, axis=0) < X
    return seen * rng.lognormal(0, 1.5, X.shape), rng.lognormal(0, 1, len(X)), {}


@way
def gaps(X, rng):
    """Some samples lack most of their cells."""
    X[rng.random(X.shape) < rng.beta(0.7, 2.5, (len(X), 1))] = np.nan
    return X, rng.permutation(len(X)) % 2, {}


# Odd classes, times and counts


@way
def tiny_classes(X, rng):
    labels = np.repeat(list("abcdefghij"), rng.integers(2, 4))
    return X[: len(labels)], labels, {}


@way
def rare_class(X, rng):
    return X, np.where(np.arange(len(X)) < 6, "case", "control"), {}


@way
def tied_times(X, rng):
    return X, np.ceil(times(rng, np.ones(len(X))) * [3, 1]), {}


@way
def few_events(X, rng):
    return X, np.c_[rng.exponential(size=len(X)), np.arange(len(X)) < 8], {}


@way
def overdispersed_counts(X, rng):
    return X, rng.negative_binomial(0.5, 0.05, len(X)), {"family": "counts"}


@way
def wild_count(X, rng):
    return X, np.r_[rng.integers(100, 2000), rng.poisson(2, len(X) - 1)], {"family": "counts"}


@way
def exposure_in_features(X, rng):
    """The features can predict the exposure, and the rate is the same for all."""
    exposure = np.exp(confounder(X, rng))
    return X, rng.poisson(3 * exposure * rng.gamma(3, 1 / 3, len(X))), {"family": "counts", "exposure": exposure}


# Groups


@way
def class_in_one_site(X, rng):
    site = np.arange(len(X)) % 8
    return X, np.where(site == 0, "c", rng.choice(["a", "b"], len(X))), {"groups": site}


@way
def site_effects(X, rng):
    """Each of a few sites shifts the target and every feature in its own way."""
    sites = rng.integers(4, 9)
    site = rng.permutation(len(X)) % sites
    shifts = rng.standard_normal((sites, X.shape[1])) * X.std(axis=0)
    return X + shifts[site], rng.standard_normal(sites)[site] + rng.standard_normal(len(X)), {"groups": site}


@way
def replicates(X, rng):
    """Three noisy measurements of each patient, who has one label."""
    patient = np.repeat(np.arange(len(X) // 3), 3)
    noise = 0.3 * X.std(axis=0) * rng.standard_normal((len(patient), X.shape[1]))
    return X[patient] + noise, (rng.permutation(len(X) // 3) % 2)[patient], {"groups": patient}


# Covariates


@way
def confounded_survival(X, rng):
    stage = confounder(X, rng)
    return X, times(rng, np.exp(stage)), {"covariates": pd.DataFrame({"stage": stage})}


@way
def confounded_classes(X, rng):
    age = confounder(X, rng)
    return X, rng.random(len(X)) < expit(2 * age), {"covariates": pd.DataFrame({"age": age})}


# The assay


@way
def sequencing_depth(X, rng):
    """One class was sequenced twice as deep."""
    y, levels = np.arange(len(X)) % 2, np.exp(0.5 * standardised(X).clip(-3, 3))
    depth = rng.lognormal(0, 0.3, len(X)) * (1 + y)
    return rng.poisson(depth[:, None] * rng.lognormal(3, 1.5, X.shape[1]) * levels), y, {}
