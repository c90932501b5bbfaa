"""Which size of panel is as good as the best method."""

import numpy as np

from widefit.comparison.panel_scores import close_enough

SIZES = np.array([1, 2, 3, 5, 8, 12, 20, 32])


def test_losses_that_level_off_near_the_margin_give_much_the_same_size_whatever_their_noise():
    curves = 1.1 + 4 / SIZES + np.random.default_rng(0).normal(0, 0.25, (100, 8))
    chosen = [min(SIZES[close_enough(SIZES, gaps, 1.0)], default=0) for gaps in curves]
    assert np.mean(np.isin(chosen, [5, 8, 12])) > 0.9


def test_a_step_in_the_losses_is_not_smoothed_away():
    assert SIZES[close_enough(SIZES, np.array([40.0, 30, 20, 0, 0, 0, 0, 0]), 1.0)].min() == 5


def test_no_size_passes_if_all_are_clearly_worse():
    assert not close_enough(SIZES, 2.5 + 4 / SIZES, 1.0).any()
