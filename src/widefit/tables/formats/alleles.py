"""Variants, which are features named ID_ALLELE after the allele that they count."""

import numpy as np
import pandas as pd

from widefit._core.arrays import Array


def describe_variants(variants: Array, counted_alleles: Array, **more: Array) -> tuple[Array, pd.DataFrame]:
    """The features' names, and the table about them. A variant with no ID is known by its place."""
    about = pd.DataFrame({"variant": np.asarray(variants, dtype=object), "allele": counted_alleles, **more})
    for name, usual in (("ploidy", 2), ("biallelic", True)):
        if name in about and (about[name] == usual).all():
            del about[name]
    nameless = about["variant"].isin([".", "", None])
    if nameless.any() and "position" in about:
        places = about.loc[nameless, "chromosome"].astype(str) + ":" + about.loc[nameless, "position"].astype(str)
        about.loc[nameless, "variant"] = places
    names = [f"{variant}_{allele}" for variant, allele in zip(about["variant"].tolist(), about["allele"].tolist())]
    return np.array(names, dtype=object), about
