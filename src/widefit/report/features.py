"""The features of a comparison as a reader meets them: under one name each, with their effects in words."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import minimum_filter1d

from widefit._core.arrays import Array
from widefit._core.wording import brief
from widefit.comparison.figure_data import Spectra
from widefit.comparison.result import Outcome
from widefit.comparison.verdict import LEVEL, set_name
from widefit.discovery.targets import class_names
from widefit.report.drawing import shortened
from widefit.report.targets import view_of

_SYMBOL_HEADINGS = ("symbol", "gene_symbol", "gene symbol", "hgnc_symbol", "gene_name", "gene", "name", "description")
_MEMBERS_NAMED = 6
_CHANNELS_OF_A_PEAK = 0.02  # as a share of the spectrum, to each side


def discovered(outcome: Outcome) -> pd.DataFrame:
    """The sets with their details. Features are positions."""
    if outcome.findings is None:
        return pd.DataFrame({"lead": np.zeros(0, dtype=np.intp), "size": 0, "features": None})
    return outcome.findings.sets.join(outcome.findings.details)


def shown_names(outcome: Outcome, features: Any, longest: int = 10_000) -> list[str]:
    """A set goes by the name of its lead and the number of its other members."""
    sets = discovered(outcome)
    sizes = dict(zip(sets.lead, sets["size"]))
    names = (shortened(outcome.rankings.names[j], longest) for j in features)
    return [set_name(name, sizes.get(j, 1)) for j, name in zip(features, names)]


def annotation(outcome: Outcome, headings: tuple[str, ...], features: Any = slice(None)) -> pd.Series | None:
    """For some features, the first of these columns that the file or `--annotation` gave."""
    about = outcome.about_features
    if about is None:
        return None
    present = {str(name).casefold().lstrip("#"): name for name in about.columns}
    heading = next((present[name] for name in headings if name in present), None)
    if heading is None:
        return None
    names = outcome.rankings.names
    if len(about) == len(names) and np.array_equal(about.feature.to_numpy(), names):
        return about[heading].iloc[features]
    return about.drop_duplicates("feature").set_index("feature")[heading].reindex(names[features])


def symbols(outcome: Outcome, features: Any) -> list[str]:
    found = annotation(outcome, _SYMBOL_HEADINGS, np.asarray(features, dtype=np.intp))
    return [""] * len(features) if found is None else ["" if pd.isna(text) else str(text) for text in found]


def bands(outcome: Outcome, members: Any) -> list[tuple[float, float]]:
    """The stretches of a spectrum's axis that some features cover. A gap of a channel or two does not part them."""
    spectra = outcome.exhibits.spectra
    if spectra is None:
        return []
    places = np.flatnonzero(np.isin(spectra.features, members))
    runs = np.split(places, np.flatnonzero(np.diff(places) > 3) + 1)
    return [(spectra.axis[run[0]], spectra.axis[run[-1]]) for run in runs if len(run)]


def _members(outcome: Outcome, members: list[int]) -> str:
    if len(members) > 1 and (stretches := bands(outcome, members)):
        names = [f"{low:g}" if low == high else f"{low:g} to {high:g}" for low, high in stretches]
    else:
        names = [str(name) for name in outcome.rankings.names[members[1:]]]
    rest = f" and {len(names) - _MEMBERS_NAMED:,} more" if len(names) > _MEMBERS_NAMED else ""
    return ", ".join(names[:_MEMBERS_NAMED]) + rest


def _usual_step(outcome: Outcome, feature: int) -> float:
    """A round amount near the feature's standard deviation, but 1 for whole numbers such as genotypes."""
    spread = outcome.exhibits.spread[feature]
    # Only the leading features' values are kept. Any other is taken to be of their kind.
    kept = outcome.exhibits.values.select_dtypes("number")
    values = np.asarray(kept.get(outcome.rankings.names[feature], kept))
    if not spread or (spread < 1 and values.size and not np.any(values % 1 > 0)):
        return 1.0
    steps = 10 ** np.floor(np.log10(spread)) * np.array([1, 2, 5, 10])
    return float(steps[np.abs(np.log(steps / spread)).argmin()])


def _category(outcome: Outcome, column: int) -> str | None:
    exhibits = outcome.exhibits
    codes = exhibits.categories[exhibits.categories[:, 0] == column, 1]
    return str(exhibits.vocabulary[codes[0]]) if len(codes) else None


def _alone(outcome: Outcome, feature: int) -> float:
    """A feature's own effect if that is clear, and otherwise 0. With many classes it may be on another class."""
    if outcome.findings is None or (table := outcome.findings.associations) is None or outcome.family.outputs > 1:
        return 0.0
    return float(table.effect[feature]) if table.p_value[feature] < LEVEL else 0.0


def effect_in_words(outcome: Outcome, found: Any) -> str:
    """For one row of `discovered`."""
    view = view_of(outcome)
    alone = _alone(outcome, found.lead)
    remark = f" By itself, a higher value goes with {'higher' if alone > 0 else 'lower'} {view.subject(found.label)}."
    effect = np.array([found.effect, found.low, found.high])
    if np.isnan(found.effect):
        return "Its effect cannot be told apart from those of the other sets."
    if found.shape == "interaction":
        other = outcome.exhibits.encoded_from[found.partner]
        partner = shown_names(outcome, [other])[0] + ("" if outcome.rankings.selected[other] else " (not a discovery)")
        way = "higher" if found.effect > 0 else "lower"
        together = f"both high, or both low, goes with {way} {view.subject(found.label)}"
        return f"Acts together with {partner}: {together}.{remark if alone else ''}"
    if (category := _category(outcome, found.column)) is not None:
        cause = f"Being {category!r} goes with"
    elif found.shape == "step":
        cause = f"A value above {brief(found.cut)} goes with"
    elif found.shape == "curve":
        course = "rises or is U-shaped" if found.effect > 0 else "falls or is arched"
        cause = f"A curve that {course}. Its full span amounts to"
    else:
        step = _usual_step(outcome, found.lead)
        cause = f"A rise of {brief(step)} goes with"
        effect *= step
        remark = " That is with the other discoveries held fixed: by itself it goes the other way."
    if category is not None or alone * found.effect >= 0:
        remark = ""
    return f"{cause} {view.change(*effect, found.label)}.{remark}"  # type: ignore[call-arg]


def discovery_table(outcome: Outcome, most: int) -> pd.DataFrame:
    sets = discovered(outcome).head(most)
    rows = list(sets.itertuples())
    return pd.DataFrame(
        {
            "name": shown_names(outcome, sets.lead),
            "symbol": symbols(outcome, sets.lead),
            "sign": [0 if found.shape in ("curve", "interaction") else np.sign(found.effect) for found in rows],
            "effect": [effect_in_words(outcome, found) for found in rows],
            "evidence": [f"{min(found.probability, 0.99):.0%}" + "+" * (found.probability > 0.995) for found in rows],
            "members": [_members(outcome, list(found.features)) for found in rows],
        }
    )


def _peaks(spectra: Spectra, p_values: Array) -> Array:
    """The channels whose p-value is the smallest of their stretch."""
    along = np.nan_to_num(p_values[spectra.features], nan=1.0)
    reach = int(np.ceil(_CHANNELS_OF_A_PEAK * len(along)))
    return spectra.features[along == minimum_filter1d(along, 2 * reach + 1)]


def strongest_associations(outcome: Outcome, most: int) -> pd.DataFrame:
    """Rows of the associations, smallest p first, with the effect of one standard deviation as `scaled`.

    A spectrum gives only its peaks, for the neighbours of the first would fill the table.
    """
    if outcome.findings is None or (table := outcome.findings.associations) is None:
        return pd.DataFrame({"feature": np.zeros(0, dtype=np.intp), "q_value": 1.0})
    if (spectra := outcome.exhibits.spectra) is not None:
        table = table.drop(np.setdiff1d(spectra.features, _peaks(spectra, table.p_value.to_numpy())))
    table = table.nsmallest(most, "p_value").dropna(subset="p_value")
    return table.assign(scaled=table.effect * outcome.exhibits.spread[table.feature])


def _class_of(outcome: Outcome, table: pd.DataFrame, row: int) -> int | None:
    """The position of the class that an association's effect is on. Results from before 0.3 name none."""
    if outcome.family.outputs == 1:
        return 1
    names = class_names(np.arange(outcome.family.outputs), outcome.family)
    return names.index(table["class"][row]) if "class" in table else None


def association_leads(outcome: Outcome, most: int) -> pd.DataFrame:
    """The clearest associations within the false discovery rate, in words, for when there is no discovery."""
    table = strongest_associations(outcome, most)
    table = table[table.q_value <= outcome.settings["fdr"]]
    view = view_of(outcome)
    rows = []
    for found, symbol in zip(table.itertuples(), symbols(outcome, table.feature)):
        is_text = found.feature in outcome.exhibits.encoded_from[outcome.exhibits.categories[:, 0]]
        label = _class_of(outcome, table, found.Index)
        if is_text or label is None:
            sign, words = 0, "Its categories differ." if is_text else "It differs between the classes."
        else:
            step = _usual_step(outcome, found.feature)
            effect, low, high = step * (found.effect + np.array([0, -1.96, 1.96]) * found.se)
            sign, words = np.sign(effect), f"A rise of {brief(step)} goes with {view.change(effect, low, high, label)}."
        rows.append((outcome.rankings.names[found.feature], symbol, sign, words, f"{found.q_value:.2g}"))
    return pd.DataFrame(rows, columns=["name", "symbol", "sign", "effect", "evidence"])


def stability_table(outcome: Outcome, most: int) -> pd.DataFrame:
    """Leading features x methods: the share of training sets in which a method chose a feature or its cluster."""
    rankings = outcome.rankings
    leading: Array = rankings.leading[:most]
    table = pd.DataFrame({method: shares[leading] for method, shares in rankings.stability.items()}, leading)
    table = table.dropna(axis=1, how="all")
    return table[table.any(axis=1) | rankings.selected[leading]]
