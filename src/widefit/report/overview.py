"""The sentences of a report's first screen that the verdict does not give."""

from widefit._core.wording import counted, listing
from widefit.comparison.result import Outcome
from widefit.report.references import PLAINLY, STEPS_PLAINLY
from widefit.report.targets import view_of

_COSTLY = 7.0  # times the mean loss, which one normal error in a hundred exceeds
_FEW_UNITS = 40  # Below this, the interval of an error is wider than about a third of the error.


def data_in_words(outcome: Outcome) -> str:
    settings, spectra = outcome.settings, outcome.exhibits.spectra
    samples = counted(settings["rows"], "sample")
    if settings["groups"] is not None:
        samples += f" in {counted(settings['groups'], 'group')}"
    features = counted(len(outcome.rankings.names), "feature")
    if spectra is not None and spectra.measured:
        features += f", a spectrum from {spectra.axis[0]:g} to {spectra.axis[-1]:g}"
    sentences = [f"{samples} and {features}.", view_of(outcome).summary()]
    if settings.get("assay") not in (None, "other", "spectra"):
        sentences.append(f"The features are {settings['assay']}.")
    if steps := [STEPS_PLAINLY.get(step, step) for step in settings["preprocess"]]:
        sentences.append(f"Features were preprocessed by {', then '.join(steps)}.")
    if settings["covariates"]:
        sentences.append(f"All results are adjusted for {listing(settings['covariates'])}.")
    return " ".join(sentences)


def best_in_words(outcome: Outcome) -> str:
    """What the best method is, for a reader who does not know it by its label."""
    if outcome.words.skill == "none" or outcome.best not in outcome.descriptions:
        return ""
    what = f"“{outcome.best}” {PLAINLY[outcome.best]}." if outcome.best in PLAINLY else ""
    return f"{what} {outcome.descriptions[outcome.best].account}".strip()


def doubts(outcome: Outcome) -> list[str]:
    """What limits the conclusions, beside the alerts."""
    settings, found = outcome.settings, []
    units, kind = (settings["rows"], "sample") if settings["groups"] is None else (settings["groups"], "group")
    if scarcity := view_of(outcome).scarcity():
        found.append(scarcity)
    elif units < _FEW_UNITS:
        found.append(f"With {counted(units, kind)} the scores are rough: go by their intervals.")
    unusual = outcome.samples.query("outlying and not sways")
    if len(costly := unusual[unusual.loss_share > _COSTLY / settings["rows"]]):
        found.append(f"Both unusual in their features and badly predicted, so worth a check: {listing(costly.id)}.")
    if outcome.words.skill == "none":
        found.append(
            "Failing to beat the baseline does not show that there is no signal: a weak one needs more samples."
        )
    elif not settings["external"]:
        found.append("The scores hold for samples like these. Another batch, site or instrument may do worse.")
    if outcome.findings is not None and len(outcome.findings.sets):
        found.append("A feature that predicts need not be a cause: it may follow something that was not measured.")
    return found
