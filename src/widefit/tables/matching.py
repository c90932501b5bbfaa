"""What identifies a feature besides its name, and finding a model's features in another table by it."""

import re
from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.tables.cells import as_floats, submatrix
from widefit.tables.names import match_names, rewritten_match
from widefit.tables.raw_table import Table
from widefit.tables.schema import Schema
from widefit.tables.variants import FIELDS, FoundVariants, Variants, find_variants, why_not_found

_OTHER_ID = "id:"  # starts the key of each column of other IDs
_MOST_OTHER_IDS = 4
_ROWS_FOR_MAJOR = 50  # enough to tell a nearly fixed allele from a rare one


def _copies(names: Array) -> Array:
    places = pd.factorize(names)[0]
    return np.bincount(places)[places]


def _variant_fields(table: Table) -> dict[str, Array]:
    """Nothing, unless the features are named after a variant and an allele."""
    about = pd.DataFrame() if table.about_features is None else table.about_features
    fields = {name: about[name].to_numpy() for name in FIELDS if name in about}
    if "variant" not in fields or "allele" not in fields or about[["variant", "allele"]].isna().any(axis=None):
        return {}
    return fields if table.header[0] == f"{fields['variant'][0]}_{fields['allele'][0]}".removesuffix("_") else {}


def _other_ids(table: Table) -> dict[str, Array]:
    """The columns about the features that differ for most of them, as text. Words come before whole numbers."""
    about = pd.DataFrame() if table.about_features is None else table.about_features
    columns = [column for kinds in ("O", "iu") for _, column in about.items() if column.dtype.kind in kinds]
    varied = [column for column in columns if 2 * column.nunique() > len(column)][:_MOST_OTHER_IDS]
    return {str(column.name): column.astype("str").fillna("").to_numpy(dtype=object) for column in varied}


def identify_features(table: Table, columns: Array) -> dict[str, Array]:
    """What a model keeps of these columns, to know them again. Distinct names with nothing beside them need nothing."""
    identity = _variant_fields(table)
    if identity:
        counts = as_floats(submatrix(table.cells.numbers, np.arange(min(len(table), _ROWS_FOR_MAJOR)), columns))
        half = identity["ploidy"][columns] / 2 if "ploidy" in identity else 1
        major = {"is_major": (counts > half).sum(axis=0) > (counts < half).sum(axis=0)}
    else:
        identity, major = {_OTHER_ID + name: ids for name, ids in _other_ids(table).items()}, {}
    if (table.names != table.header).any():
        identity["copies"] = _copies(table.header)
    return {name: values[columns] for name, values in identity.items()} | major


def _as_written(names: Array, identity: Mapping[str, Array]) -> tuple[Array, Array]:
    """The names before their repeats were numbered, and how often the training table had each."""
    written, copies = names.copy(), identity.get("copies")
    numbered = [k for k, name in enumerate(names) if name[-1:] == ")"] if copies is None else np.flatnonzero(copies > 1)
    written[numbered] = [re.sub(r" \(\d+\)$", "", name) for name in names[numbered]]
    if copies is None:  # Models of formats 1 and 2 have only their names to show it.
        copies = _copies(written) if len(numbered) else np.ones(len(names), dtype=np.int64)
    return np.where(copies > 1, written, names), copies


def _our_variants(written: Array, identity: Mapping[str, Array]) -> Variants:
    """A model that was not fitted to a file of variants, or is of an earlier format, has names such as rs1_A."""
    if "variant" in identity:
        return Variants.of(identity)
    parts = np.array([name.rpartition("_")[::2] if "_" in name else (name, "") for name in written], dtype=object)
    return Variants.of({"variant": parts[:, 0], "allele": parts[:, 1], "ploidy": np.zeros(len(parts), dtype=int)})


def _alone(wanted: Array, present: Array) -> Array:
    """The position of each wanted label that occurs once on each side, or -1."""
    ours, theirs = (np.flatnonzero((_copies(labels) == 1) & (labels != "")) for labels in (wanted, present))
    columns = np.full(len(wanted), -1)
    columns[ours] = np.append(theirs, -1)[match_names(wanted[ours], present[theirs])]
    return columns


def _find_named(names: Array, identity: Mapping[str, Array], table: Table, notes: list[str]) -> FoundVariants:
    """By name; repeated names by their other IDs; and by other IDs alone if those find more than the names do."""
    written, copies = _as_written(names, identity)
    columns = match_names(names, table.names)
    repeated = (copies > 1) | (np.append(_copies(table.header), 1)[columns] > 1)
    if repeated.any():  # A table that spells out `a` and `a (2)` has said which is which.
        repeated[repeated] = ~pd.Index(written[repeated] + " (2)").isin(table.header)
    in_doubt = repeated & ((columns >= 0) | pd.Index(written, dtype=object).isin(table.header))
    columns[repeated] = -1
    if (columns >= 0).all():
        return FoundVariants(columns, np.zeros(len(names), np.int8), in_doubt)
    ours = {key.removeprefix(_OTHER_ID): ids for key, ids in identity.items() if key.startswith(_OTHER_ID)}
    theirs = _other_ids(table)
    for key in filter(theirs.__contains__, ours):
        labels, their_labels = written + "\n" + ours[key], table.header + "\n" + theirs[key]
        columns = np.where(in_doubt & (columns < 0), _alone(labels, their_labels), columns)
        in_doubt &= (columns < 0) & pd.Index(labels, dtype=object).isin(their_labels)
    by_name, used = (columns >= 0).sum() + in_doubt.sum(), ""
    for (our_key, labels), (key, their_labels) in product(
        [("", written), *ours.items()], [("", table.header), *theirs.items()]
    ):
        if (our_key or key) and by_name < len(names) and not all(map(str.isdecimal, labels[:100])):
            found = _alone(labels, their_labels)
            if (found >= 0).sum() > max(by_name, len(names) / 2):
                columns, by_name, used, in_doubt = found, (found >= 0).sum(), key or our_key, in_doubt & False
    if used:
        notes.append(f"Matched the features of {table.source} to the model's by {used!r}.")
    return FoundVariants(columns, np.zeros(len(names), np.int8), in_doubt)


def _settle_repeats(
    found: FoundVariants, names: Array, copies: Array, table: Table, needed: Array, notes: list[str]
) -> None:
    """Repeats that nothing tells apart are taken only from a table that is laid out as the training table was."""
    doubtful, columns = found.in_doubt, match_names(names, table.names)
    same_order = columns[0] >= 0 and (np.diff(columns) > 0).all()
    if same_order and (_copies(table.header)[columns] == copies).all():
        found.columns[doubtful] = columns[doubtful]
        notes.append(
            f"{table.source} has all the training columns in their order, which identifies {listing(names[doubtful])}."
        )
    elif (doubtful & needed).any():
        raise InputError(
            f"Nothing tells which columns of {table.source} are the model's {listing(names[doubtful & needed])}: "
            "their names or IDs repeat, or are lacking. Give each feature a name of its own in both tables."
        )


def find_features(schema: Schema, table: Table, needed: Array, notes: list[str]) -> FoundVariants:
    """The table's column for each of the schema's features. Those outside the mask `needed` may be absent."""
    names, identity = schema.names[: schema.width], schema.identity
    written, copies = _as_written(names, identity)
    if fields := _variant_fields(table):
        sides = _our_variants(written, identity), Variants.of(fields)
        found = find_variants(*sides, identity.get("is_major", np.zeros(len(names), dtype=bool)), names, notes)
    else:
        found = _find_named(names, identity, table, notes)
    if found.in_doubt.any():
        _settle_repeats(found, names, copies, table, needed, notes)
    if len(lacking := np.flatnonzero((found.columns < 0) & needed)):
        absent = names[lacking]
        hint = why_not_found(lacking[0], *sides, table.names) if fields else ""
        if not hint and written[lacking[0]] in table.header:
            hint = f" Its {written[lacking[0]]!r} has other IDs beside that name, so it is another feature."
        hint = hint or rewritten_match(absent, table.names) or ("" if fields else f" {table.advice(absent[0])}")
        raise InputError(
            f"{table.source} lacks {counted(len(absent), 'column')} that the model needs: {listing(absent)}.{hint}"
        )
    if len(absent := names[found.columns < 0]):
        notes.append(
            f"{table.source} lacks {counted(len(absent), 'feature')} that the model does not use: {listing(absent)}."
        )
    return found
