"""Giving a table's columns their roles: target, features, covariates, groups and folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.checks import require_weighted_event
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.families import Family, Numeric
from widefit.matrix import Matrix, with_gaps
from widefit.tables.annotation import annotate, with_usual_names
from widefit.tables.cells import as_floats
from widefit.tables.features import FeatureColumns, take_features
from widefit.tables.groups import find_groups, sample_labels
from widefit.tables.identifiers import IDS
from widefit.tables.long_layout import refuse_long
from widefit.tables.matching import identify_features
from widefit.tables.names import numbered_repeats
from widefit.tables.new_values import covariate_rows, values_like
from widefit.tables.options import Reading
from widefit.tables.raw_table import Table
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples, read_samples
from widefit.tables.schema import Schema, level_keys
from widefit.tables.selection import drop_samples, hide_left_out, left_out
from widefit.tables.targets import TargetColumn, read_target, read_target_like


@dataclass
class Dataset:
    target: str
    ids: Array
    y: Array
    values: Matrix  # the features, with their gaps
    schema: Schema
    groups: Array | None = None
    folds: Array | None = None
    notes: list[str] = field(default_factory=list)
    family: Family = field(default_factory=Numeric)  # `y` is as it holds a target; counts are not divided by exposure
    exposure: Array | None = None
    weights: Array | None = None
    id_column: str | None = None  # the name of the main table's column that gave the IDs, if one did
    about_features: pd.DataFrame | None = None  # what the file says of each, by name: chromosome, position, symbol
    covariates: Array = field(default_factory=lambda: np.empty((0, 0)))  # float64, coded as `values`; NaN where missing
    events: dict[str, bool] | None = None  # whether each label of the event column is the event
    unlabelled: Samples | None = None  # those that have no target

    def __post_init__(self) -> None:
        if not self.covariates.size:
            self.covariates = np.empty((len(self.y), 0))


def _weights(samples: Samples, name: str | None, target: TargetColumn) -> Array | None:
    if name is None:
        return None
    column = samples.require(name, "sample_weight").take(target.rows)
    weights = column.finite("Give every row a weight.", [])
    column.refuse(~(weights >= 0), "but a weight must be zero or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. Give some rows a weight.")
    if target.events is not None:
        require_weighted_event(target.y, weights)
    return weights


def _feature_columns(samples: Samples, roles: Roles, notes: list[str]) -> Array:
    main = samples.main
    free = np.ones(len(main.names), dtype=bool)
    free[[j for name in roles.named if (j := main.position(name)) is not None]] = False
    distinct = dict.fromkeys(main.reserved.values())
    reasons = {why: [j for j in main.reserved if main.reserved[j] == why] for why in distinct}
    for reason, positions in (reasons | left_out(main, roles)).items():
        unwanted = [j for j in positions if free[j]]
        free[unwanted] = False
        if unwanted and reason != IDS:
            notes.append(f"Left out {listing(main.names[unwanted], 6)}: {reason}.")
    return np.flatnonzero(free)


def _take_columns(
    samples: Samples, roles: Roles, target: TargetColumn, notes: list[str]
) -> list[tuple[Table, FeatureColumns]]:
    """The features, and then each covariate."""
    main, kept = samples.main, target.rows
    declared = [samples.require(name, "--categories") for name in roles.categories]

    def categorical(table: Table) -> list[int]:
        return [column.position for column in declared if column.table is table]

    features = take_features(
        main, samples.rows[kept], _feature_columns(samples, roles, notes), notes, categorical(main)
    )
    if not len(features.columns):
        raise InputError(f"No feature column is left in {main.source}. {' '.join(notes)}".strip())
    parts = [(main, features)]
    for column in {c.name: c for c in (samples.require(name, "--covariates") for name in roles.covariates)}.values():
        if column.name == target.name:
            raise InputError(f"The target {target.name!r} cannot also be a covariate.")
        table, rows = column.table, covariate_rows(column.take(kept), samples.ids[kept])
        part = take_features(table, rows, np.array([column.position]), notes, categorical(table), covariates=True)
        parts.append((table, part._replace(values=as_floats(part.values))))
    return parts


def _common_schema(parts: list[tuple[Table, FeatureColumns]]) -> Schema:
    """Rewrites the parts' category codes, so that they share one vocabulary."""
    names = np.concatenate([table.names[part.columns] for table, part in parts])
    vocabulary = pd.Index(pd.unique(np.concatenate([part.vocabulary for _, part in parts])), dtype=object)
    levels, start = [], 0
    for k, (_, part) in enumerate(parts):
        text = np.flatnonzero(part.is_text)
        if k and len(text):  # The first part's words lead the vocabulary as they are.
            codes = np.nan_to_num(part.values, nan=-1).astype(int)
            part.values[:] = np.append(vocabulary.get_indexer(part.vocabulary), np.nan)[codes]
        keys = pd.unique(level_keys(part.values, text, len(vocabulary)).ravel()) + start * len(vocabulary)
        levels.append(np.sort(keys[~np.isnan(keys)]).astype(np.int64))
        start += len(part.columns)
    is_text = np.concatenate([part.is_text for _, part in parts])
    is_covariate = np.arange(len(names)) >= len(parts[0][1].columns)
    identity = identify_features(parts[0][0], parts[0][1].columns)
    return Schema(names, is_text, is_covariate, vocabulary.to_numpy(dtype=object), np.concatenate(levels), identity)


def _about_features(main: Table, columns: Array) -> pd.DataFrame | None:
    if main.about_features is None:
        return None
    return with_usual_names(main.about_features.iloc[columns].set_axis(pd.Index(main.names[columns], name="feature")))


def _overview(data: Dataset, main: Table) -> str:
    covariates = data.schema.names[data.schema.is_covariate]
    size = f"{counted(len(data.y), 'row')} and {counted(data.schema.width, 'feature')}"
    ids = "there is no ID column, so rows are numbered from 0" if main.ids is None else f"IDs come from {main.id_name}"
    extras = [f" Covariates: {listing(covariates, 10)}."] if len(covariates) else []
    extras += [] if data.groups is None else [f" The rows fall in {counted(len(set(data.groups)), 'group')}."]
    target = f". The target is {data.target!r}" if data.target else ""
    return f"Read {size} from {main.source}{target}; {ids}.{''.join(extras)}"


def _about_cells(schema: Schema, parts: list[FeatureColumns]) -> list[str]:
    notes = []
    if schema.is_text.any():
        notes.append(f"Text, encoded as categories: {listing(schema.names[schema.is_text])}.")
    if missing := sum(part.missing for part in parts):
        notes.append(f"Found {counted(missing, 'missing cell')}. A predictor fills them from its training rows alone.")
    if len(constant := np.concatenate([part.constant for part in parts])):
        notes.append(f"Constant, and so of no use to any method: {listing(constant)}.")
    return notes


def _dataset(
    samples: Samples, roles: Roles, target: TargetColumn, values: Matrix, schema: Schema, notes: list[str]
) -> Dataset:
    """What training and test sets have in common."""
    data = Dataset(target.name, samples.ids[target.rows], target.y, values, schema, notes=notes, family=target.family)
    distinct = numbered_repeats(data.ids) if samples.from_file else data.ids
    data.groups = find_groups(samples, roles.groups, target.rows, distinct is not data.ids, notes)
    data.ids = distinct
    data.exposure = target.exposure
    data.events = target.events
    data.weights = _weights(samples, roles.weights, target)
    return data


def select(samples: Samples, roles: Roles) -> Dataset:
    """A training set."""
    drop_samples(samples, roles.drop)
    refuse_long(samples, roles)
    notes, main = list(samples.notes), samples.main
    target = read_target(samples, roles, notes)
    parts = _take_columns(samples, roles, target, notes)
    schema = _common_schema(parts)
    features, *covariates = (part for _, part in parts)
    data = _dataset(samples, roles, target, with_gaps(features.values), schema, notes)
    data.covariates = np.hstack([data.covariates, *(part.values for part in covariates)])
    data.folds = sample_labels(samples, roles.folds, "--fold-column", target.rows)
    data.id_column = None if main.id_position is None else main.header[main.id_position] or None
    data.about_features = _about_features(main, features.columns)
    if len(target.rows) < len(samples.ids):
        data.unlabelled = replace(samples, notes=[])
        data.unlabelled.keep(np.setdiff1d(np.arange(len(samples.ids)), target.rows))
    data.notes = [_overview(data, main), *notes, *_about_cells(schema, [features, *covariates])]
    return data


def select_like(samples: Samples, training: Dataset, roles: Roles) -> Dataset:
    """An external test set, coded as the training set is. It need not have groups or weights."""
    drop_samples(samples, roles.drop, is_new=True)
    notes = list(samples.notes)
    target = read_target_like(samples, roles, training.family, training.events, notes)._replace(name=training.target)
    new = values_like(samples, training.schema, target.rows, notes)
    roles = roles._replace(
        groups=roles.groups if roles.groups and samples.find(roles.groups) else None,
        weights=roles.weights if roles.weights and samples.find(roles.weights) else None,
    )
    data = _dataset(samples, roles, target, new.values, training.schema, notes)
    data.covariates = new.covariates
    notes.insert(0, f"Read {counted(len(data.y), 'test row')} from {samples.main.source}.")
    return data


def add_annotation(data: Dataset, path: str | Path, encoding: str | None = None) -> None:
    """Adds a file's columns to `about_features`."""
    features = data.schema.names[: data.schema.width]
    data.about_features = annotate(features, data.about_features, Path(path), data.notes, encoding)


def new_samples_from_file(
    path: Path, reading: Reading, roles: Roles, needed: Sequence[str], id_hint: str | None
) -> Samples:
    """Samples for a model that needs these columns. They are read as its training set was."""
    samples = read_samples(path, reading, roles.named, id_hint, features=needed)
    drop_samples(samples, roles.drop, is_new=True)
    hide_left_out(samples, roles, needed)
    return samples


def datasets_from_files(
    path: Path, reading: Reading, roles: Roles, test: Path | None = None, annotation: Path | None = None
) -> tuple[Dataset, Dataset | None]:
    """The training set, and the test set if there is one."""
    data = select(read_samples(path, reading, roles.named), roles)
    if annotation is not None:
        add_annotation(data, annotation, reading.encoding)
    if test is None:
        return data, None
    wanted = data.schema.names.tolist() if reading.long else []
    new = read_samples(test, reading._replace(sheet=None), roles.named, data.id_column, is_test=True, features=wanted)
    return data, select_like(new, data, roles)
