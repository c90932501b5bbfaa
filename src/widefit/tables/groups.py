"""Which samples belong together: by --groups, by a join of many rows to one, or both."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit.tables.names import SUBJECT_NAME, is_named
from widefit.tables.raw_table import Column, numbers_as_header
from widefit.tables.samples import Samples

_COLUMNS_SEEN = 50


def sample_labels(samples: Samples, name: str | None, option: str, kept: Array) -> Array | None:
    """A label for every sample, each spelt as it first was."""
    if name is None:
        return None
    column = samples.require(name, option).take(kept)
    keys = column.keys()
    if (absent := ~column.present() & (keys != "none")).any():
        found = f"{column.name!r} has none for {listing(samples.ids[kept][absent])}"
        raise InputError(f"{option} needs a label for every sample, and {found}.")
    places = pd.factorize(keys)[0]
    return column.labels()[np.unique(places, return_index=True)[1]][places]


def _merged(first: Array, second: Array) -> Array:
    """The finest groups that split neither grouping, under the first one's labels."""
    places, labels = pd.factorize(first)
    others = len(labels) + pd.factorize(second)[0]
    size = others.max() + 1
    links = sparse.coo_array((np.ones(len(places)), (places, others)), shape=(size, size))
    component = connected_components(links, directed=False)[1][places]
    return first[np.unique(component, return_index=True)[1]][np.unique(component, return_inverse=True)[1]]


def _repeats(labels: Array) -> list[str]:
    if len(set(labels)) == len(labels):
        return []
    return [label for label in pd.unique(labels[pd.Index(labels, dtype=object).duplicated()]) if label]


def _refuse_repeats(samples: Samples, repeats: list[str]) -> None:
    """Unless the IDs are those of people, of tubes or of a join, which are expected to repeat."""
    main = samples.main
    name = None if main.id_position is None else main.names[main.id_position]
    if not samples.join_keys and not (name and is_named(name, f"{SUBJECT_NAME}|.*bar ?code")):
        cure = f"; if the rows are replicates, add --groups {name!r}" if name else ""
        cause = numbers_as_header(main.source, samples.ids) if main.id_name == "the header" else ""
        found = f"{main.source} has duplicate IDs in {main.id_name}: {listing(repeats)}."
        raise InputError(f"{found} Give each sample its own ID{cure}.{cause}")


def _about_subjects(samples: Samples, kept: Array) -> list[str]:
    tables = [*samples.beside, (samples.main, samples.rows)]
    columns = (Column(table, j, rows[kept]) for table, rows in tables for j in range(len(table.names))[:_COLUMNS_SEEN])
    return [
        f"Some rows have the same {column.name!r}. To keep them together in every split, add --groups {column.name}."
        for column in columns
        if is_named(column.name, SUBJECT_NAME) and _repeats(column.labels())
    ][:1]


def find_groups(samples: Samples, name: str | None, kept: Array, ids_repeat: bool, notes: list[str]) -> Array | None:
    groups = sample_labels(samples, name, "--groups", kept)
    shared = [keys[kept] for keys in samples.join_keys if _repeats(keys[kept])]
    if not shared and ids_repeat and _repeats(samples.ids[kept]):
        shared = [samples.ids[kept]]
        if groups is None:
            _refuse_repeats(samples, _repeats(shared[0]))
    if not shared and groups is None:
        notes += _about_subjects(samples, kept)
    for keys in shared:
        notes.append(f"Rows that share an ID stay together in every split: {listing(_repeats(keys))}.")
        labels = np.where(keys == "", np.char.add("row ", kept.astype(str)).astype(object), keys)
        groups = labels if groups is None else _merged(groups, labels)
    return groups
