"""A model's features, found again in other files: variants by place and alleles, repeated names by other IDs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widefit
from widefit import InputError
from widefit.tables import Reading, Roles, datasets_from_files, read_samples, values_like

pytest.importorskip("cyvcf2")
anndata = pytest.importorskip("anndata")

IDS = [f"s{i}" for i in range(30)]
G, H = np.random.default_rng(0).binomial(2, 0.3, (2, 30))
NONE = np.zeros(30, dtype=int)
HEADER = """##fileformat=VCFv4.2
##FILTER=<ID=LowQual,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="">
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": IDS, "y": 10 + 6.0 * G + np.arange(30) / 1000}).to_csv("y.csv", index=False)


def write(name, rows, start=""):
    Path(name).write_text(start + "".join("\t".join(map(str, row)) + "\n" for row in rows))
    return Path(name)


def vcf(*sites, ploidy=2):
    """A site is 'CHROM POS ID REF ALT [FILTER FORMAT]' with each sample's count of ALT, or its cell as written."""

    def line(about, cells):
        *variant, passed, form = [*about.split(), ".", "GT"][:7]
        calls = [c if isinstance(c, str) else "/".join("0" * (ploidy - c) + "1" * c) for c in cells]
        return [*variant, ".", passed, ".", form, *calls]

    names = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *IDS]
    return lambda stem: write(f"{stem}.vcf", [names, *(line(*site) for site in sites)], HEADER)


def raw(*columns):
    names, counts = zip(*columns)
    rows = [[name, name, 0, 0, 1, -9, *row] for name, row in zip(IDS, np.transpose(counts))]
    return lambda stem: write(f"{stem}.raw", [["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *names], *rows])


def traw(*sites):
    rows = [[*about.split()[:2], 0, *about.split()[2:], *counts] for about, counts in sites]
    return lambda stem: write(f"{stem}.traw", [["CHR", "SNP", "(C)M", "POS", "COUNTED", "ALT", *IDS], *rows])


def hapmap(about, calls):
    name, chromosome, position = about.split()
    names = ["rs#", "alleles", "chrom", "pos", "strand", *"abcdef", *IDS]
    return lambda stem: write(f"{stem}.hmp.txt", [names, [name, "N", chromosome, position, "+", *"------", *calls]])


def training(file):
    return datasets_from_files(file("train"), Reading(samples=Path("y.csv")), Roles("y"))[0]


def found(schema, path):
    return values_like(read_samples(path, Reading(), []), schema, np.arange(30), []).values.dense()


ONE = vcf(("1 100 rs1 A G", G))
TWO = vcf(("1 100 rs1 A G", G), ("1 200 rs2 C T", H))
THREE_ALLELES = vcf(("1 100 rs1 A G,T", ["0/1", "1/2", "0/0"] * 10))
SAME = {
    "tetraploid flip": (vcf(("1 100 rs1 A G", G + H), ploidy=4), vcf(("1 100 rs1 G A", 4 - G - H), ploidy=4)),
    "no rs numbers": (TWO, vcf(("1 200 . C T", H), ("1 100 . G A", 2 - G))),
    "chr prefix": (vcf(("chr1 100 . A G", G), ("chrM 100 . A G", H)), vcf(("MT 100 . A G", H), ("1 100 . A G", G))),
    "PLINK's X": (vcf(("chrX 100 . A G", G)), traw(("23 m 100 A G", 2 - G))),
    "list of IDs": (raw(("rs1_G", G)), vcf(("1 100 COSV1;rs1 A G", G))),
    "same ALT, other REF": (
        vcf(("1 100 . AT A", G), ("1 100 . ATT A", H)),
        vcf(("1 100 . ATT A", H), ("1 100 . AT A", G)),
    ),
    "padded alleles": (vcf(("1 100 . AT A", G)), vcf(("1 100 . ATT AT,A", G))),
    "IDs numbered anew": (
        vcf(("1 100 m1 A G", G), ("1 200 m2 A G", H)),
        vcf(("1 50 m1 A G", NONE), ("1 100 m2 A G", G), ("1 200 m3 A G", H)),
    ),
    "another build": (TWO, vcf(("1 200 rs1 G A", 2 - G), ("1 300 rs2 C T", H))),
    "other strand": (TWO, vcf(("1 100 rs1 T C", G), ("1 200 rs2 A G", 2 - H))),
    "raw flip": (TWO, raw(("rs2_T", H), ("rs1_A", 2 - G))),
    "raw named by place": (TWO, raw(("chr1:200:C:T_T", H), ("1:100_A", 2 - G))),
    "hapmap": (ONE, hapmap("m 1 100", np.array(["AA", "AG", "GG"])[G])),
    "no ALT": (vcf(("1 100 rs1 A G", NONE)), vcf(("1 100 rs1 A .", NONE))),
    "no ALT, and REF counted": (traw(("1 rs1 100 A G", NONE + 2)), vcf(("1 100 rs1 A .", NONE))),
    "raw allele 0": (vcf(("1 100 rs1 A G", NONE), ("1 200 rs2 A G", NONE + 2)), raw(("rs1_0", NONE), ("rs2_0", NONE))),
    "allele 0 in training": (traw(("1 rs1 100 0 A", NONE)), vcf(("1 100 rs1 A G", NONE))),
    "the same nameless layout": (raw(("._G", G), ("._G", H)),) * 2,
}
OTHER = {
    "raw on the other strand": (ONE, raw(("rs1_C", G)), "other strand"),
    "raw with a third allele": (ONE, raw(("rs1_T", G)), "another allele"),
    "raw to raw, complement": (raw(("rs1_G", G), ("rs2_G", H)), raw(("rs1_C", G), ("rs2_G", H)), "other strand"),
    "raw counts REF of three": (THREE_ALLELES, raw(("rs1_A", G)), "third allele"),
    "REF of three": (traw(("1 rs1 100 A G", G)), THREE_ALLELES, "third allele"),
    "raw without IDs": (raw(("._G", G), ("._A", H)), raw(("._A", 2 - G), ("._G", 2 - H)), "Nothing tells"),
    "other REF": (vcf(("1 100 rs1 AT A", G)), vcf(("1 100 rs1 ATT A", G)), "other alleles"),
    "other ploidy": (ONE, vcf(("1 100 rs1 A G", G), ploidy=4), "ploidy of 4"),
    "flip of mixed ploidy": (
        vcf(("1 100 rs1 A G", G), ploidy=4),
        vcf(("1 100 rs1 G A", ["0/1", "0/0/1/1"] * 15)),
        "mixed ploidy",
    ),
    "A/T among mixed strands": (
        vcf(("1 100 rs1 A G", G), ("1 200 rs2 A T", H)),
        vcf(("1 100 rs1 T C", G), ("1 200 rs2 T A", H)),
        "'rs2_T'.*strand",
    ),
}


@pytest.mark.parametrize(("old", "new"), SAME.values(), ids=SAME)
def test_the_same_genotypes_written_otherwise_give_the_same_counts(old, new):
    data = training(old)
    assert_array_equal(found(data.schema, new("new")), data.values.dense())


@pytest.mark.parametrize(("old", "new", "words"), OTHER.values(), ids=OTHER)
def test_a_variant_that_may_be_another_is_refused(old, new, words):
    with pytest.raises(InputError, match=words):
        found(training(old).schema, new("new"))


@pytest.mark.parametrize("ploidy", [2, 4])
def test_a_model_of_an_earlier_format_finds_variants_by_their_names(ploidy):
    others = ("1 300 . ATT AT", G), ("1 400 . AT A", G), ("1 400 . A G", H)
    data = training(vcf(("1 100 rs1 A G", G), ("chr1 200 . C T", H), *others, ploidy=ploidy))
    new = vcf(("1 200 rs2 C T", H), ("1 100 rs1 G A", ploidy - G), *others, ploidy=ploidy)("new")
    assert_array_equal(found(replace(data.schema, identity={}), new), data.values.dense())


def test_a_saved_model_matches_by_place_and_fills_a_gap_with_the_mean(run):
    TWO("train")
    vcf(("1 100 . G A", ["./.", *(2 - G[1:])]), ("1 200 . C T", H))("new")
    run("compare train.vcf --samples y.csv --target y --test new.vcf --methods ridge --repeats 1 --jobs 1 --out run")
    run("predict run/model.npz new.vcf --out p.csv")
    assert_allclose(pd.read_csv("p.csv").iloc[:, 1], 10 + 6 * np.r_[G.mean(), G[1:]], atol=0.15)


def test_dosages_are_read_and_failed_sites_are_not_features():
    file = vcf(
        ("1 90 called A G,<NON_REF>", G),
        ("1 100 imputed A G PASS GT:DS", ["0/0:0.45", "./.:0.9", "1/1:.", "1:0.8", "./.:."] * 6),
        ("1 110 bad A G LowQual GT", H),
        ("1 120 block A <NON_REF>", NONE),
        ("1 130 two A G,T PASS DS", ["0.1,1.2"] * 30),
    )
    data = training(file)
    assert list(data.schema.names) == ["called_G", "imputed_G", "two_G", "two_T"]
    assert_array_equal(data.values.dense()[:5].T, [G[:5], [0.45, 0.9, 2, 1.6, np.nan], [0.1] * 5, [1.2] * 5])
    assert "Left out 'bad_G': sites that failed a filter." in data.notes
    assert_array_equal(found(training(vcf(("1 110 bad A G", H))).schema, file("new"))[:, 0], H)


@pytest.mark.parametrize("suffix", ["vcf.gz", "bcf"])
def test_a_bgzipped_file_without_its_end_marker_is_refused(suffix, tmp_path):
    import cyvcf2

    source, path = cyvcf2.VCF(str(TWO("plain"))), tmp_path / f"t.{suffix}"
    source.add_to_header("##contig=<ID=1>")
    writer = cyvcf2.Writer(str(path), source, "wb" if suffix == "bcf" else "wz")
    for record in source:
        writer.write_record(record)
    writer.close()
    assert_array_equal(training(lambda _: path).values.dense().T, [G, H])
    path.write_bytes(path.read_bytes()[:-28])
    with pytest.raises(InputError, match="end marker is missing"):
        training(lambda _: path)


def cells(columns, names, **var):
    def file(stem):
        with pd.option_context("future.infer_string", False):
            about = pd.DataFrame(index=IDS), pd.DataFrame(var, names)
            anndata.AnnData(np.transpose(columns).astype(float), *about).write_h5ad(f"{stem}.h5ad")
        return Path(f"{stem}.h5ad")

    return file


@pytest.mark.filterwarnings("ignore")
def test_genes_are_found_by_their_other_ids():
    data = training(cells([G, H, G + H], ["A", "A", "B"], gene_ids=["E1", "E2", "E3"]))
    for new in (
        cells([H, G, G + H], ["A", "A", "B"], gene_ids=["E2", "E1", "E3"]),
        cells([H, G + H, G], ["E2", "E3", "E1"]),
    ):
        assert_array_equal(found(data.schema, new("new")), data.values.dense())
    with pytest.raises(InputError, match=r"lacks 1 column that the model needs: 'A'. .*other IDs"):
        found(data.schema, cells([H, G + H], ["A", "B"], gene_ids=["E2", "E3"])("new"))
    data = training(cells([G, H], ["A", "B"]))
    assert_array_equal(found(data.schema, cells([H, G], ["E2", "E1"], symbols=["B", "A"])("new")), data.values.dense())


def test_repeated_names_do_not_pair_by_order():
    X = pd.DataFrame(np.transpose([G, H, G * H]), columns=["a", "a", "b"])
    model = widefit.compare(X, G + np.arange(30) / 99, methods="ridge", repeats=1, discoveries=False, jobs=1).model
    assert_array_equal(model.predict(X), model.predict(X.to_numpy()))
    assert_array_equal(model.predict(X), model.predict(X.set_axis(["a", "a (2)", "b"], axis=1).iloc[:, ::-1]))
    for columns in ([2, 1, 0], [1, 2]):
        with pytest.raises(InputError, match="Nothing tells which columns"):
            model.predict(X.iloc[:, columns])
