"""The outcome of a comparison in words."""

from functools import partial
from typing import NamedTuple

import pandas as pd

from widefit._core.wording import counted
from widefit.comparison.scores import Scorer
from widefit.comparison.skill import skill_of
from widefit.comparison.targets import target_of
from widefit.models.records import saved

LEVEL = 0.05
# The methods' predictions are alike, so picking the best of the defaults is worth about three independent tries. The
# p-value is two-sided, which allows for two of them.
_SELECTION = 1.5
_HINT = 0.25  # Beyond this p-value, the best of several methods on noise would often look as good.
_NOTICEABLE = 0.1  # a share of the baseline's loss that a reader would take for a gain
_SETS_NAMED = 8


@saved("verdict")
class Verdict(NamedTuple):
    skill: str  # "shown", "unproven" or "none"
    prediction: str
    features: str = ""
    panel: str = ""
    saved: str = ""  # about the saved model, if it is not the best method

    def __str__(self) -> str:
        return " ".join(filter(None, self[1:]))


def _joined(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _where(external: bool) -> str:
    return "On the test set" if external else "On held-out samples"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def _against_rivals(scorer: Scorer, best: str, baseline: str) -> str:
    versus = scorer.paired[scorer.paired.method == best].set_index("versus")
    rivals = versus.drop(["mean", baseline], errors="ignore").sort_values("difference", ascending=False)
    decided = rivals.p_value < LEVEL
    sentences = (
        (rivals.index[~decided], " Against {} it is too close to call."),
        (rivals.index[decided & (rivals.difference < 0)], " It is clearly better than {}."),
        (rivals.index[decided & (rivals.difference > 0)], " On the test set it is clearly worse than {}."),
    )
    return "".join(sentence.format(_joined(list(names))) for names, sentence in sentences if len(names))


def judge(scorer: Scorer, best: str, baseline: str, target: str, external: bool) -> Verdict:
    """How well the method that cross-validation chose predicts, and whether it owes that to the features."""
    scores, words, loss = scorer.scores.set_index("method"), target_of(scorer.family), scorer.family.loss_label
    base = scorer.family.baseline_label if baseline == "mean" else "the covariates alone"
    base += f" ({words.baseline_in_words(scores.loc[baseline])})"
    if best in ("mean", baseline):
        return Verdict("none", f"Only the baseline was scored: {base}.")
    skill = skill_of(scorer, best, baseline)
    excess, _, loss_p_value = scorer.difference(best, baseline, by_row=skill.within_groups)
    is_ahead, is_far_ahead = excess < 0, -excess > _NOTICEABLE * scorer.mean(baseline)
    figures = f"{_where(external)} it has {words.in_words(scores.loc[best], partial(scorer.interval, best))}."
    ranks_better = words.ranking and scorer.interval(best, words.ranking)[0] > scores[words.ranking][baseline]
    # Covariates that only add noise make a baseline that is easy to be ahead of.
    is_promising = is_ahead and scorer.mean(best) < scorer.mean("mean")
    is_best_of_several = not external and len(scores.index.difference(["mean", baseline])) > 1
    has_skill = skill.p_value < LEVEL / (_SELECTION if is_best_of_several else 1)
    if skill.p_value >= (_HINT if is_promising else LEVEL) and not ranks_better:
        text = f"As far as these data can show, the methods predict {target} no better than {base}. "
        text += f"The best of them is {best}. {figures}"
        if is_far_ahead or (is_ahead and loss_p_value < LEVEL):
            text += f" Its lower {loss} is no sign of skill: it puts the samples in no better order than chance would."
        return Verdict("none", text)

    text = f"The best method{' in cross-validation' * external} for predicting {target} is {best}. {figures}"
    chance = f"({_p(skill.p_value)})"
    groups = counted(scorer.units.max() + 1, "group")
    scope = f" That holds within these {groups}; only more groups could show how far it varies between them."
    scope = scope if skill.within_groups else ""
    if is_ahead and has_skill:
        if loss_p_value < LEVEL:
            return Verdict("shown", f"{text} It beats {base}.{scope}{_against_rivals(scorer, best, baseline)}")
        size = "of uncertain size" if is_far_ahead else "small"
        text += f" The signal is real, since it orders the samples better than chance {chance}, "
        return Verdict("shown", f"{text}but its gain over {base} is {size}.{scope}")
    if is_ahead:
        more = "groups" if scorer.has_groups and not skill.within_groups else "samples"
        text += f" Its lead over {base} is unproven: the best of several methods could have it by chance {chance}."
        return Verdict("unproven", f"{text} More {'test ' * external}{more} would tell.")
    does = "orders" if has_skill else "may order"
    text += f" It {does} the samples better than chance {chance}, but has no lower {loss} than {base}, "
    return Verdict("unproven", f"{text}so the level or the scale of its predictions is off.")


def saved_in_words(scorer: Scorer, key: str, label: str, external: bool) -> str:
    """`key` is the saved model's name among the scorer's predictions."""
    figures = target_of(scorer.family).in_words(
        scorer.scores.set_index("method").loc[key], partial(scorer.interval, key)
    )
    return f"The saved model is {label}. {_where(external)} it has {figures}."


def set_name(lead: str, size: int) -> str:
    """The one name by which a set goes."""
    return lead if size == 1 else f"{lead} (+{size - 1})"


def features_in_words(discoveries: pd.DataFrame, fdr: float, skill: str, associated: int, has_panel: bool) -> str:
    """`skill` is the verdict's, and `associated` counts the features that go with the target when taken alone."""
    if discoveries.empty and skill == "shown" and has_panel:
        return "No set of features is sure to matter, since others could stand in for those that predict."
    if discoveries.empty and skill == "shown":
        return (
            "The signal is spread over too many features, or over features that can stand in for each other, "
            "for any set of them to be sure to matter."
        )
    if discoveries.empty and associated:
        return (
            "No feature is selected: none is clearly needed once the others are allowed for. Taken alone, "
            f"{counted(associated, 'feature')} {'is' if associated == 1 else 'are'} associated with the target."
        )
    if discoveries.empty:
        return "No feature is selected: none stands out from what chance would give."
    names = [repr(lead) + set_name("", size) for lead, size in zip(discoveries.lead, discoveries["size"])]
    rest = f" and {len(names) - _SETS_NAMED:,} more" if len(names) > _SETS_NAMED else ""
    text = (
        f"Features that matter, at a false discovery rate of {100 * fdr:.3g}%: {', '.join(names[:_SETS_NAMED])}{rest}."
    )
    if (discoveries["size"] > 1).any():
        text += " A number in brackets counts other features that the data cannot tell from the one named."
    if skill == "none":
        text += " Their effects are too weak to improve the predictions from this many samples."
    return text


def panel_in_words(panel: pd.DataFrame, best: str) -> str:
    if not panel.as_good.any():
        return f"No panel of up to {counted(int(panel['size'].max()), 'feature')} predicts as well as {best}."
    smallest = panel[panel.as_good].iloc[0]
    how = "better than" if smallest.difference < -2 * smallest.difference_se else "about as well as"
    return f"A panel of {counted(int(smallest['size']), 'feature')} predicts {how} {best}."
