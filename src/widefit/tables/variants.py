"""Finding a model's variants in another file. A variant is its place, or else its ID, and both of its alleles."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widefit._core.arrays import Array
from widefit._core.wording import counted, listing

FIELDS = ("variant", "allele", "other_allele", "chromosome", "position", "ploidy", "biallelic")
_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C"}
_UNSEEN = ("0", ".")  # The variant does not vary in the file. An allele that the file does not state is "".
_PLACE_AS_ID = r"^(?P<chromosome>[^:]+):(?P<position>\d{1,10})(?::(?P<first>[ACGT]+):(?P<second>[ACGT]+))?$"
_PLINK_CHROMOSOMES = {"23": "x", "24": "y", "25": "x", "26": "mt"}  # in people; 25 is the part of X that Y shares
_MOST_AT_A_SITE = 100  # An ID that more variants share, such as NA, identifies none.


class Evidence(IntEnum):
    """That two pairs of alleles are those of one variant, the best first."""

    BOTH = 0
    BOTH_EXCHANGED = 1
    ONE = 2  # The other is not stated.
    ONE_EXCHANGED = 3
    OTHER_STRAND = 4
    UNVARIED = 5
    GUESS = 6  # Each file states one allele, and they differ.
    NONE = 7


class Variants(NamedTuple):
    ids: pa.Array
    allele: Array  # the one that is counted
    other: Array
    chromosome: Array
    position: Array  # 0 if unknown
    ploidy: Array  # 0 if unknown
    biallelic: Array  # whether the counts of the two alleles add up to the ploidy in every sample

    @classmethod
    def of(cls, about: Mapping[str, Array]) -> Variants:
        """An ID such as 1:100 or 1:100:A:G gives what the file has no field for."""
        ids, allele = pa.array(about["variant"], pa.large_string()), about["allele"]
        size = len(allele)
        other = about.get("other_allele", np.full(size, "", dtype=object))
        if "position" in about:
            chromosome = about["chromosome"]
            position = np.nan_to_num(pd.to_numeric(about["position"], errors="coerce")).astype(np.int64)
        else:
            parts = pc.extract_regex(ids, _PLACE_AS_ID).flatten()
            chromosome, first, second = (parts[k].fill_null("").to_numpy(zero_copy_only=False) for k in (0, 2, 3))
            position = parts[1].cast(pa.int64()).fill_null(0).to_numpy()
            other = np.select([other != "", allele == first, allele == second], [other, second, first], "")
        ploidy, biallelic = about.get("ploidy", np.full(size, 2)), about.get("biallelic", np.ones(size, dtype=bool))
        return cls(pc.utf8_lower(ids), allele, other, chromosome, position, ploidy, biallelic)


class FoundVariants(NamedTuple):
    columns: Array  # for each of the model's features, or -1
    totals: Array  # from which a column's count is subtracted, or 0 if it is taken as it is
    in_doubt: Array  # whether nothing tells the feature from others of its name


def _trimmed(allele: str, other: str) -> tuple[str, str]:
    """A record with several alleles pads them: ATT to AT is AT to A."""
    while min(len(allele), len(other)) > 1 and allele[-1] == other[-1]:
        allele, other = allele[:-1], other[:-1]
    return allele, other


def _compare(ours: tuple[str, str], theirs: tuple[str, str]) -> tuple[Evidence, bool]:
    """Of two (counted, other) pairs: how surely they are one variant, and whether they count opposite alleles."""
    (counted_here, other_here), (counted_there, other_there) = ours, theirs
    if counted_here in _UNSEEN or counted_there in _UNSEEN:
        fits = counted_here in _UNSEEN or other_there in ("", *_UNSEEN, *ours) or not other_here
        opposite = counted_here == other_there or counted_there == other_here
        return Evidence.UNVARIED if fits else Evidence.NONE, opposite and counted_here != counted_there
    if other_here not in ("", *_UNSEEN) and other_there not in ("", *_UNSEEN):
        ours, theirs = _trimmed(*ours), _trimmed(*theirs)
        if set(ours) == set(theirs):
            return Evidence.BOTH if ours == theirs else Evidence.BOTH_EXCHANGED, ours != theirs
        turned = tuple(map(_COMPLEMENT.get, theirs))
        return Evidence.OTHER_STRAND if set(ours) == set(turned) else Evidence.NONE, ours != turned
    if counted_here in theirs or counted_there == other_here != "":
        opposite = counted_here != counted_there
        evidence = Evidence.ONE_EXCHANGED if opposite else Evidence.ONE
        return Evidence.UNVARIED if other_there in _UNSEEN else evidence, opposite
    # The complement may be the other allele, or the same one read from the other strand.
    is_open = {other_here, other_there} <= {"", *_UNSEEN} and _COMPLEMENT.get(counted_here) != counted_there
    are_alleles = all(re.fullmatch(r"[ABCDGIT1-4]+|\*", allele) for allele in (counted_here, counted_there))
    return Evidence.GUESS if is_open and are_alleles else Evidence.NONE, True


def _allele_pairs(variants: Variants) -> tuple[Array, list[tuple[str, str]]]:
    """Each variant's place among the distinct (counted, other) pairs, and those."""
    (first, alleles), (second, others) = pd.factorize(variants.allele), pd.factorize(variants.other)
    kinds, distinct = pd.factorize(first * len(others) + second)
    return kinds, [(alleles[k // len(others)].upper(), others[k % len(others)].upper()) for k in distinct.tolist()]


def _places(ours: Variants, theirs: Variants) -> list[Array]:
    """On each side, a number for each place, or -1. Chromosome chr1 is 1, and PLINK's 23 is the other file's X."""
    codes, written = zip(*(pd.factorize(side.chromosome, use_na_sentinel=False) for side in (ours, theirs)))
    names = [[re.sub("^m$", "mt", str(name).lower().removeprefix("chr")) for name in side] for side in written]
    if any("x" in side and "23" not in side for side in names) and not all("x" in side for side in names):
        names = [[_PLINK_CHROMOSOMES.get(name, name) for name in side] for side in names]
    numbers = {name: k for k, name in enumerate(dict.fromkeys(names[0] + names[1]))}
    return [
        np.where(side.position > 0, (np.array([numbers[name] for name in own])[code] << 40) + side.position, -1)
        for side, own, code in zip((ours, theirs), names, codes)
    ]


def _sharing(keys: Array, owners: Array, size: int) -> tuple[Array, Array]:
    """The pairs (ours, theirs) with a key in common. Keys count from 0, or are -1; owners from `size` are theirs."""
    counts = np.bincount(keys + 1)
    usable = (keys >= 0) & (counts[keys + 1] <= 2 * _MOST_AT_A_SITE)
    ours, theirs = np.flatnonzero(usable & (owners < size)), np.flatnonzero(usable & (owners >= size))
    theirs = theirs[np.argsort(keys[theirs], kind="stable")]
    at_key = np.bincount(keys[theirs], minlength=len(counts))
    partners = at_key[keys[ours]]
    shift = at_key.cumsum()[keys[ours]] - partners.cumsum()
    return owners[ours].repeat(partners), owners[theirs[shift.repeat(partners) + np.arange(partners.sum())]] - size


def _same_sites(ours: Variants, theirs: Variants) -> tuple[pd.DataFrame, Array]:
    """Pairs (i, j) that share a place or an ID, ranked by how surely; and which of ours have neither."""
    size, places = len(ours.allele), np.concatenate(_places(ours, theirs))
    listed = pc.split_pattern(pa.concat_arrays([ours.ids, theirs.ids]), ";")
    ids, owners = pc.list_flatten(listed), pc.list_parent_indices(listed).to_numpy()
    is_id = ~pc.is_in(ids, pa.array(["", "."], ids.type)).to_numpy(zero_copy_only=False)
    i, j = _sharing(np.where(is_id, ids.dictionary_encode().indices.to_numpy(), -1), owners, size)
    near_i, near_j = _sharing(np.where(places < 0, -1, pd.factorize(places)[0]), np.arange(len(places)), size)
    here, there = places[i], places[size + j]
    moved = (here != there) & (here >= 0) & (there >= 0)
    other_build = moved.sum() > len(near_i)
    # An rs number names a variant in any build. Other IDs may be one file's own numbering.
    trusted = ~moved | other_build | pc.starts_with(ours.ids, "rs").to_numpy(zero_copy_only=False)[i]
    by_id = pd.DataFrame({"i": i, "j": j, "site": moved.astype(np.int64)})[trusted]
    elsewhere = np.isin(near_i, i[moved & trusted]) | np.isin(near_j, j[moved & trusted])
    by_place = pd.DataFrame({"i": near_i, "j": near_j, "site": 2})[~elsewhere]
    nameless = (np.bincount(owners, is_id, len(places)) == 0) & (places < 0)
    return by_id if other_build else pd.concat([by_id, by_place]), nameless[:size]


def _with_alleles(pairs: pd.DataFrame, ours: Variants, theirs: Variants) -> pd.DataFrame:
    """The pairs whose alleles and ploidy agree. Few kinds of pair occur, so each is judged once."""
    i, j = pairs.i.to_numpy(), pairs.j.to_numpy()
    (our_kind, our_pairs), (their_kind, their_pairs) = _allele_pairs(ours), _allele_pairs(theirs)
    kinds, distinct = pd.factorize(our_kind[i] * len(their_pairs) + their_kind[j])
    met = [(our_pairs[k // len(their_pairs)], their_pairs[k % len(their_pairs)]) for k in distinct.tolist()]
    evidence, flipped = np.array([_compare(*both) for both in met], dtype=np.int64).reshape(-1, 2)[kinds].T
    palindromic = np.array([any(_COMPLEMENT.get(a) == b for a, b in both) for both in met], dtype=bool)[kinds]
    same_ploidy = (ours.ploidy[i] == theirs.ploidy[j]) | (ours.ploidy[i] == 0) | (theirs.ploidy[j] == 0)
    fits = (evidence < Evidence.NONE) & same_ploidy & (theirs.biallelic[j] | (flipped == 0))
    return pairs.assign(evidence=evidence, flipped=flipped == 1, palindromic=palindromic)[fits]


def _best(pairs: pd.DataFrame, size: int) -> tuple[pd.DataFrame, Array]:
    """Each of our variants' surest pair; and which have several. A column that states one allele cannot serve two."""
    i, rank = pairs.i.to_numpy(), (pairs.site * len(Evidence) + pairs.evidence).to_numpy()
    least = np.full(size, rank.max(initial=0))
    np.minimum.at(least, i, rank)
    pairs = pairs[rank == least[i]].drop_duplicates(["i", "j"])
    i, j, evidence = pairs.i.to_numpy(), pairs.j.to_numpy(), pairs.evidence.to_numpy()
    several = (np.bincount(i)[i] > 1) & (evidence != Evidence.UNVARIED)
    shared = (np.bincount(j)[j] > 1) & np.isin(evidence, [Evidence.ONE, Evidence.ONE_EXCHANGED, Evidence.GUESS])
    in_doubt = np.bincount(i, several, size) > 0
    return pairs[~in_doubt[i] & ~shared], in_doubt


def find_variants(ours: Variants, theirs: Variants, is_major: Array, names: Array, notes: list[str]) -> FoundVariants:
    """`is_major` says which of our counted alleles were the commoner in training."""
    sites, nameless = _same_sites(ours, theirs)
    pairs, in_doubt = _best(_with_alleles(sites, ours, theirs), len(names))
    turned = pairs.evidence == Evidence.OTHER_STRAND
    if turned.any():  # Where strands differ, A/T and C/G read the same on both.
        found = f"{counted(turned.sum(), 'variant')} from the other strand: {listing(names[pairs.i[turned]])}"
        notes.append(f"Matched {found}. No A/T or C/G variant is matched in such a file.")
        pairs = pairs[~pairs.palindromic]
    i, j = pairs.i.to_numpy(), pairs.j.to_numpy()
    flipped = pairs.flipped.to_numpy(copy=True)
    unvaried = np.flatnonzero(pairs.evidence == Evidence.UNVARIED)
    unstated = unvaried[np.isin(theirs.allele[j[unvaried]], _UNSEEN) & (theirs.other[j[unvaried]] == "")]
    flipped[unstated] = is_major[i[unstated]]  # PLINK's rs1_0 does not say which allele everyone has.
    for chosen, sentence in (
        (i[flipped], "Flipped {} whose other allele is counted"),
        (i[unstated], "Took everyone to have the commoner allele at {} with no allele stated"),
        (i[pairs.site == 1], "Matched {} by ID at another place, as in another genome build"),
    ):
        if len(chosen):
            notes.append(f"{sentence.format(counted(len(chosen), 'variant'))}: {listing(names[chosen])}.")
    columns, totals = np.full(len(names), -1), np.zeros(len(names), np.int8)
    columns[i], totals[i] = j, flipped * np.where(theirs.ploidy[j] > 0, theirs.ploidy[j], 2)
    return FoundVariants(columns, totals, in_doubt | nameless)


def why_not_found(k: int, ours: Variants, theirs: Variants, their_names: Array) -> str:
    """A sentence about a variant whose site is there with something else, or nothing."""
    sites = _same_sites(ours, theirs)[0]
    there = sites.j[sites.i == k].unique()
    if not len(there):
        no_keys = not theirs.position.any() and pc.all(pc.equal(theirs.ids, ".")).as_py()
        return " Its variants have neither IDs nor places. Give a .bed or VCF file." if no_keys else ""
    has, ploidy = f" It has {listing(their_names[there])}", theirs.ploidy[there[0]]
    if ploidy != ours.ploidy[k] and ploidy and ours.ploidy[k]:
        return f"{has}, with a ploidy of {ploidy} where the training data had {ours.ploidy[k]}."
    if not (ours.biallelic[k] and theirs.biallelic[there].all()):
        return f"{has}, but at a site with a third allele or mixed ploidy, one allele's count does not give another's."
    if (theirs.other[there] == "").all():
        cure = "Give a .bed or VCF file, which states both alleles, or count the model's with PLINK's --recode-allele."
        return f"{has}, which may be another allele or the other strand. {cure}"
    return f"{has}, with other alleles or on a strand that cannot be told. Check the strand and the genome build."
