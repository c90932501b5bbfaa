"""How well panels of a few features predict, beside the best method."""

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from widefit._core.arrays import Array
from widefit.comparison.finished import Finished
from widefit.comparison.verdict import LEVEL

_NEGLIGIBLE = 0.001  # of the best method's gain. With next to no noise, even less would exceed a standard error.
_POWERS = np.array([-2, -1, -0.5, 1])  # of the size: gains that dwindle at several rates, and the cost of overfitting


def close_enough(sizes: Array, gaps: Array, slack: float) -> Array:
    """Which sizes predict as well as the best method, given how much more each loses and the standard error of that.

    Losses often level off about one error above the best method's, where the folds alone would decide which size dips
    below that line. So a smooth curve is judged, and it is also enough to come within half an error of its lowest
    point. No size passes that is two errors worse.
    """
    curves = sizes[:, None] ** _POWERS
    curves -= curves.mean(axis=0)
    smooth = gaps.mean() + curves @ nnls(curves, gaps - gaps.mean())[0]
    smooth = np.clip(smooth, gaps - slack, gaps + slack)  # A real step in the losses is kept.
    return (smooth <= max(slack, smooth.min() + slack / 2)) & (np.maximum(gaps, smooth) <= 2 * slack)


def panel_table(finished: Finished, skill: bool) -> pd.DataFrame:
    """All sizes share one standard error, or else an erratic panel would pass where a better one fails.

    On noise every panel is close enough, so it must also beat the baseline: by a test, unless the best has `skill`.
    """
    data, scorer, sizes = finished.data, finished.validated_panels, list(map(str, finished.panels))
    gap, gap_se, _ = np.transpose([scorer.difference(size, "best") for size in sizes])
    excess, _, p_values = np.transpose([scorer.difference(size, "baseline") for size in sizes])
    slack = max(min(np.median(gap_se), gap_se[gap.argmin()]), _NEGLIGIBLE * -scorer.difference("best", "baseline")[0])
    close = close_enough(np.array(list(finished.panels)), gap, slack)
    names = data.schema.names[finished.predictor.encoder.source]
    table = {
        "size": list(finished.panels),
        data.family.loss: [scorer.mean(size) for size in sizes],
        "se": [scorer.standard_error(size) for size in sizes],
        "features": [list(dict.fromkeys(names[columns])) for columns, _ in finished.panels.values()],
        "difference": gap,
        "difference_se": gap_se,
        "as_good": close & (excess < 0) & (skill | (p_values < LEVEL / len(sizes))),
    }
    return pd.DataFrame(table)
