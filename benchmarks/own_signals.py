"""Sparse non-linear signals of different character. The additive model was developed on the first half only.

Each is (features, correlation, function of the informative columns). The noise has a tenth of the signal's variance.
"""

import numpy as np
from numpy import abs, cos, exp, log, maximum, minimum, pi, sign, sin, sqrt, tanh

DEVELOPMENT = {
    "waves": ("normal", 0.0, lambda a, b, c: sin(3 * a) + cos(2 * b) + 0.7 * c),
    "steps": ("uniform", 0.0, lambda a, b, c, d: 2.0 * (a > 0.3) - 1.5 * (b > 0.6) + 1.0 * (c > 0.5) + 2 * d),
    "two products": ("normal", 0.0, lambda a, b, c, d: a * b + 0.8 * c * d),
    "friedman": ("uniform", 0.0, lambda a, b, c, d, e: 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e),
    "saturating": ("lognormal", 0.0, lambda a, b, c: log(a) + 4 * b / (1 + b) + sqrt(c)),
    "epistasis": ("genotype", 0.0, lambda a, b, c, d: 1.5 * (a > 0) * (b > 0) + (c == 1) + 0.6 * d),
    "kinks": ("normal", 0.6, lambda a, b, c, d: 1.5 * abs(a) + maximum(b, c) + tanh(3 * d)),
    "switch": ("heavy_tailed", 0.0, lambda a, b, c: sign(a) * tanh(b) * 2 + 2 * exp(-(c**2))),
}
HELD_OUT = {
    "chirp": ("uniform", 0.0, lambda a, b, c: sin(9 * a**2) + 4 * (b - 0.4) ** 2 + 1.0 * (c > 0.7)),
    "bumps": ("normal", 0.0, lambda a, b, c: 3 * exp(-2 * (a - 0.5) ** 2) - 2 * exp(-((b + 1) ** 2)) + 0.5 * c),
    "radial": ("normal", 0.3, lambda a, b, c: 2 * sqrt(a**2 + b**2) + sin(2 * c)),
    "modulated": ("normal", 0.0, lambda a, b, c: 1.5 * a * cos(b) + 0.3 * c**3),
    "staircase": ("uniform", 0.5, lambda a, b, c: np.floor(4 * a) + 4 * abs(b - 0.5) + 12 * (b - 0.5) * (c - 0.5)),
    "ratio": ("lognormal", 0.0, lambda a, b, c: 4 * a / (a + b) + minimum(c, 2)),
    "recessive": ("genotype", 0.4, lambda a, b, c, d: 2.0 * (a == 2) + 1.0 * (b > 0) + (c - 0.5) * (d - 0.5) * 1.5),
    "thresholds": ("heavy_tailed", 0.0, lambda a, b, c, d: 2.0 * (abs(a) > 0.5) + 2 * tanh(b * c) + maximum(d, 0)),
}


def on_columns(name):
    function = (DEVELOPMENT | HELD_OUT)[name][2]

    def signal(X):
        return function(*X.T)

    signal.__name__ = name
    return signal


def data_table(name, n_train=100, n_features=500):
    features, correlation, function = (DEVELOPMENT | HELD_OUT)[name]
    sizes = {
        "n_train": n_train,
        "n_test": 500,
        "n_features": n_features,
        "n_informative": function.__code__.co_argcount,
    }
    return {
        "signal": on_columns(name),
        "features": features,
        "correlation": correlation,
        "positions": "random",
        "snr": 10.0,
        **sizes,
    }
