"""Testing each feature of a table by itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from widefit._core.spelling import python_messages
from widefit._runtime.console import Messenger
from widefit._runtime.files import write_csv
from widefit._runtime.folder import claimed
from widefit._runtime.workers import Workers
from widefit.api.arguments import file_reading, listed, steps_of
from widefit.comparison.findings import heritability_table
from widefit.comparison.run import checked_fdr
from widefit.comparison.scan import AssociationScan, scan_table
from widefit.comparison.settings import Settings
from widefit.tables import Roles, datasets_from_files, datasets_from_python

_OUTPUTS = ["associations.csv", "heritability.csv", "report.html"]


def _settings(assay: str | None, preprocess: Sequence[str], fdr: float = 0.1) -> Settings:
    return Settings(assay=assay, preprocess=steps_of(preprocess), fdr=checked_fdr(fdr))


@python_messages
def associate(
    X: Any,
    y: Any,
    covariates: Any = None,
    groups: Any = None,
    family: str | None = None,
    *,
    positive: Any = None,
    event: Any = None,
    exposure: Any = None,
    sample_weight: Any = None,
    assay: str | None = None,
    preprocess: Sequence[str] = (),
    annotation: str | Path | None = None,
    chromosomes: Any = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Test each feature by itself, without fitting any predictor. Genotypes are tested in a mixed model.

    Parameters
    ----------
    X, y, covariates, groups, family, positive, event, exposure, sample_weight, assay, preprocess, annotation
        As for `compare`.
    chromosomes : array, optional
        A label for each column of X. By default they come from the annotation, or from names such as chr2:136608646.
    jobs : int, optional
        Threads for genotypes; by default one for each core. They do not change the result.

    Returns
    -------
    DataFrame
        What `compare` has as `associations`. Its `attrs` hold the `inflation` and the `notes`, and for genotypes the
        `heritability` and its `heritability_se`.
    """
    data, _ = datasets_from_python(
        X, y, family=family, positive=positive, covariates=covariates, groups=groups, event=event, exposure=exposure,
        sample_weight=sample_weight, annotation=annotation, chromosomes=chromosomes,
    )  # fmt: skip
    scan = scan_table(data, _settings(assay, preprocess), Workers(jobs).count, Messenger(False))
    scan.table.attrs = {"inflation": scan.inflation, "notes": [*scan.alerts, *scan.notes]}
    scan.table.attrs |= dict(zip(("heritability", "heritability_se"), scan.heritability or ()))
    return scan.table


def associate_file(
    data: Path,
    target: str,
    out: Path,
    *,
    covariates: str | None,
    groups: str | None,
    drop: str | None,
    features: Sequence[str] | None,
    family: str | None,
    positive: str | None,
    event: str | None,
    exposure: str | None,
    categories: str | None,
    assay: str | None,
    preprocess: Sequence[str],
    fdr: float,
    annotation: Path | None,
    jobs: int | None,
    **options: Any,
) -> AssociationScan:
    """Writes the tables and the report. `options` are those with which `compare_file` reads."""
    from widefit.report.scan_report import write_scan_report

    reading, settings, threads = file_reading(**options), _settings(assay, preprocess, fdr), Workers(jobs).count
    roles = Roles(
        target, listed(covariates), groups, None, listed(drop), features, family, positive, event, exposure,
        listed(categories),
    )  # fmt: skip
    table, _ = datasets_from_files(data, reading, roles, None, annotation)
    with claimed(out, "associate", _OUTPUTS, [data, *reading.sample_files, annotation]) as folder:
        scan = scan_table(table, settings, threads, Messenger(True))
        with folder.publishing() as drafts:
            write_csv(scan.table, drafts / "associations.csv")
            if (heritability := heritability_table(scan.target, scan.heritability)) is not None:
                write_csv(heritability, drafts / "heritability.csv")
            write_scan_report(scan, drafts)
    return scan
