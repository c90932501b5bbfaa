"""Where features lie on the genome."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widefit._core.arrays import Array

# As in chr2:136608646:G:A.
_LOCUS = r"^(?:[Cc]hr)?(?P<chromosome>[0-9]{1,2}|[XYZW]|MT?)[:_](?P<position>\d{3,10})(?:[:_].*)?$"


def loci_of(names: Array, about: pd.DataFrame | None) -> pd.DataFrame | None:
    """The chromosome and position of features, by their number, if most have them in `about` or in their names.

    `about` has a row for each feature.
    """
    if about is not None and {"chromosome", "position"} <= set(about):
        chromosome, position = about["chromosome"], about["position"]
    else:
        parts = pc.extract_regex(pa.array(names, pa.string()), _LOCUS)
        chromosome = pc.struct_field(parts, "chromosome").dictionary_encode().to_pandas()
        position = pc.struct_field(parts, "position").cast(pa.float64()).to_pandas()
    position = pd.to_numeric(position, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    placed = chromosome.notna().to_numpy() & (position > 0)  # PLINK writes 0 for a position that is not known.
    table = pd.DataFrame({"chromosome": chromosome.array, "position": position})[placed]
    return table if placed.mean() >= 0.5 else None


def chromosome_codes(names: Array, about: pd.DataFrame | None) -> Array | None:
    """Numbered as they appear. Features without one share a further number."""
    if about is not None and "chromosome" in about:
        return pd.factorize(about["chromosome"], use_na_sentinel=False)[0]
    placed = loci_of(names, about)
    return (
        None if placed is None else pd.factorize(placed.chromosome.reindex(range(len(names))), use_na_sentinel=False)[0]
    )
