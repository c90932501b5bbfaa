"""Seeds that leave NumPy's global generator alone."""

import numpy as np

from widefit._core.checks import whole_number

type Seed = int | np.random.Generator | np.random.RandomState | None


def seed_from(random_state: Seed) -> int:
    """An integer seed from anything scikit-learn accepts as random_state. None leaves NumPy's global state alone."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4), "little")
    return whole_number("random_state", random_state, 0)
