"""How many samples a study needs, as a study on rows like a pilot's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from widefit._core.checks import real_number, whole_number
from widefit._core.errors import InputError
from widefit._core.spelling import python_messages
from widefit._core.wording import counted, suggestion
from widefit._runtime.console import Messenger
from widefit.api.arguments import file_reading, listed
from widefit.api.studying import carry_out
from widefit.families import FAMILIES
from widefit.study.pilot import standardised
from widefit.study.plan import make_plan
from widefit.study.result import StudyResult
from widefit.study.spec import Study
from widefit.tables import Dataset, Reading, Roles, read_samples, samples_from_python, select

_FEWEST_PILOT_ROWS = 20  # With fewer, not even a correlation of 0.8 stands out among thousands of features.
_FEWEST_ROWS = 10
_TEST_ROWS = 200


def _numbers(flag: str, given: Any) -> list[Any]:
    """From one number, several, or text with commas. Whole ones become integers."""
    try:
        numbers = [float(item) for item in (listed(given) if isinstance(given, str) else np.ravel(given))]
    except TypeError, ValueError:
        numbers = []
    if not numbers:
        raise InputError(f"{flag} takes numbers, separated by commas if there are several, not {given!r}.")
    return [int(number) if number.is_integer() else number for number in numbers]


def _read(pilot: Any, reading: Reading, roles: Roles) -> Dataset:
    if isinstance(pilot, str | Path):
        return select(read_samples(Path(pilot), reading, roles.named), roles)
    if reading != Reading():
        raise InputError("The options for reading apply only to a file. Give pilot as a path, or leave them out.")
    return select(samples_from_python(pilot), roles)


def _target_keys(data: Dataset, family: str, class_shares: Any, censored: Any, mean_count: Any) -> dict[str, Any]:
    """The scenario's keys for its target: as asked, or else as the pilot's target has them."""
    for flag, value, needed in (
        ("--class-shares", class_shares, "classes"),
        ("--censored", censored, "survival"),
        ("--mean-count", mean_count, "counts"),
    ):
        if value is not None and family != needed:
            raise InputError(f"{flag} is for the family {needed!r}, and this plan's is {family!r}. Set --family.")
    known = data.family.name == family
    if family == "classes":
        seen = np.bincount(data.y).tolist() if known else [1, 1]
        return {"class_shares": seen if class_shares is None else _numbers("--class-shares", class_shares)}
    if family == "survival":
        share = round(1 - float(data.y[:, 1].mean()), 3) if known else 0.5
        return {"censored": share if censored is None else real_number("--censored", censored, 0, 0.99)}
    if family == "counts":
        mean = float(f"{data.y.mean():.3g}") if known else 5.0
        return {"mean_count": mean if mean_count is None else real_number("--mean-count", mean_count, 1e-3, 1e9)}
    return {}


@python_messages
def plan(
    pilot: Any,
    rows: Sequence[int] | str = (50, 100, 200, 400),
    *,
    effects: int | Sequence[int] | str = 5,
    snr: float | Sequence[float] | str = 2.0,
    family: str | None = None,
    target: str | None = None,
    event: str | None = None,
    class_shares: Sequence[float] | str | None = None,
    censored: float | None = None,
    mean_count: float | None = None,
    fdr: float = 0.1,
    methods: Sequence[str] | None = None,
    replicates: int = 30,
    seed: int = 0,
    drop: Sequence[str] = (),
    features: str | Sequence[str] | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    verbose: bool = False,
    **options: Any,
) -> StudyResult:
    """Find the power of the discoveries, and the prediction error, against the number of samples.

    Rows like the pilot's are simulated, equal effects of either sign are planted in features chosen at random, and
    the analysis is run on each simulated study.

    Parameters
    ----------
    pilot : path, frame or array
        Samples like those that will be collected. Their target is not needed.
    rows : sequence of int
        The sample sizes to try.
    effects : int or sequence of int
        How many features matter.
    snr : float or sequence of float
        The variance of their joint effect over that of the noise. At 2 they explain two thirds of a numeric target.
    family : {"numeric", "classes", "survival", "counts"}, optional
        The kind of target; by default that of `target`, or else numeric.
    target : str, optional
        The column of the pilot's own target. It is no feature, and gives the defaults of the next options.
    event : str, optional
        The column that says whether the time in `target` ended in the event, as COLUMN or COLUMN=VALUE.
    class_shares : sequence of float, optional
        The relative sizes of the classes; without a target, two equal ones.
    censored : float, optional
        The share of times that are censored; without a target, 0.5.
    mean_count : float, optional
        The mean of the counts; without a target, 5.
    fdr : float
        The false discovery rate of the analysis.
    methods : sequence of str, optional
        The methods whose prediction error is measured; by default the lasso.
    replicates : int
        The number of simulated studies of each size.
    seed : int
        The seed of every random choice.
    drop : sequence of str
        Columns that are not features.
    features : str or sequence of str, optional
        The only features: ranges "FIRST:LAST", names or patterns.
    out : str or Path, optional
        A folder for the tables and the report. Running again resumes.
    jobs : int, optional
        The number of worker processes; by default one for each core.
    scheduler : Client or str, optional
        A Dask client or a scheduler's address, to run there instead.
    verbose : bool
        Whether to show notes and progress.
    **options
        How to read a file: those of `compare_file` from `transpose` to `where`.

    Returns
    -------
    StudyResult
        With the `answer` in words, and the table `power`.
    """
    scenario: dict[str, Any] = {
        "n_train": sorted({whole_number("--rows", size, _FEWEST_ROWS) for size in _numbers("--rows", rows)}),
        "n_informative": [whole_number("--effects", count, 1) for count in _numbers("--effects", effects)],
        "snr": [real_number("--snr", ratio, 1e-6) for ratio in _numbers("--snr", snr)],
    }
    tables = {"discoveries": {"fdr": real_number("--fdr", fdr, 1e-6, 0.99)}}
    tables |= {name: {} for name in listed(methods) or ["lasso"] if name not in tables}
    if family not in (None, *FAMILIES):
        raise InputError(f"There is no family {family!r}. {suggestion(str(family), FAMILIES)}")
    if not isinstance(target, str | None) or (event and not target):
        raise InputError("--target names the pilot's column of the target, and --event needs it.")
    reading = file_reading(**options)
    roles = Roles(target, drop=listed(drop), span=features, family=family if target else None, event=event)
    data = _read(pilot, reading, roles)
    X = standardised(data, "The pilot")
    if len(X) < _FEWEST_PILOT_ROWS:
        raise InputError(
            f"The pilot has {counted(len(X), 'row')}, and a plan needs {_FEWEST_PILOT_ROWS}. "
            "If features are rows, add --transpose."
        )
    if max(scenario["n_informative"]) > X.shape[1]:
        raise InputError(f"--effects is more than the pilot's {counted(X.shape[1], 'varying numeric feature')}.")
    family = family or data.family.name
    scenario |= _target_keys(data, family, class_shares, censored, mean_count)
    scenario |= {"family": family, "matrix": "pilot", "rows": "simulated", "signs": "random", "n_test": _TEST_ROWS}
    messenger = Messenger(verbose)
    for note in data.notes:
        messenger.say(note)
    messenger.say(
        f"The pilot has {counted(len(X), 'row')} and {counted(X.shape[1], 'varying numeric feature')}. "
        f"The family is {family}."
    )
    study = Study(
        title="How many samples?", seed=whole_number("--seed", seed, 0) % 2**31, data=scenario, methods=tables
    )
    with messenger.announcing_compilation():
        tasks = make_plan(study, Path.cwd(), replicates, None, {}, {"pilot": X})
    inputs = [pilot if isinstance(pilot, str | Path) else None, *reading.sample_files]
    return carry_out(tasks, out, inputs, (), jobs, scheduler, messenger)
