"""The field's own files, and compact matrices."""

import gzip
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from widefit import InputError
from widefit.tables import (
    Reading,
    Roles,
    datasets_from_files,
    datasets_from_python,
    read_samples,
    samples_from_python,
    values_like,
)

IDS = [f"s{i}" for i in range(12)]
Y = np.arange(12) + 0.5
GENOTYPES = np.random.default_rng(0).choice([0, 1, 2, np.nan], (12, 4), p=[0.3] * 3 + [0.1])


@pytest.fixture
def write(tmp_path):
    def write(name, *rows):
        text = "".join("\t".join(map(str, [row] if isinstance(row, str) else row)) + "\n" for row in rows).encode()
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    sheet = write("sheet.tsv", ["id", "y"], *list(zip(IDS, Y))[::-1])

    def read(path, target="y", annotation=None, **reading):
        reading = Reading(**({"samples": sheet} if target == "y" else {}) | reading)
        return datasets_from_files(path, reading, Roles(target), annotation=annotation)[0]

    return read


def write_bed(write, phenotypes=Y):
    """Packed by hand, from PLINK's specification: two bits a sample, the first sample in the lowest."""
    write("t.fam", *(["f", name, 0, 0, 1, value] for name, value in zip(IDS, phenotypes)))
    path = write("t.bim", *([1, f"rs{j}", 0, 100 + j, "A", "C"] for j in range(4))).with_suffix(".bed")
    bits = np.select([GENOTYPES == 2, GENOTYPES == 1, GENOTYPES == 0], [0, 2, 3], 1)
    path.write_bytes(bytes([0x6C, 0x1B, 1, *(bits.T.reshape(-1, 4) @ 4 ** np.arange(4)).tolist()]))
    return path


def write_vcf(write, variants, name="t.vcf.gz"):
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *IDS]
    rows = ([1, 100 + j, *about, ".", ".", ".", "GT", *calls] for j, (*about, calls) in enumerate(variants))
    return write(name, "##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">', header, *rows)


def calls(j, forms=("0/0", "0|1", "1/1")):
    return [forms[int(count)] if count >= 0 else "./." for count in GENOTYPES[:, j]]


def test_a_bed_file_stays_two_bits_a_genotype(write, read):
    pytest.importorskip("bed_reader")
    data = read(write_bed(write), annotation=write("genes.tsv", ["Gene symbol", "SNP"], ["LCT", "rs2"], ["X", "rs9"]))
    assert data.values.nbytes == GENOTYPES.size / 4
    assert_array_equal(data.values.dense(), GENOTYPES)
    assert_array_equal(data.y, Y)
    assert list(data.about_features.loc["rs2_A", ["symbol", "chromosome", "position"]]) == ["LCT", "1", 102]
    cases = read(write_bed(write, [0, -9, *[1, 2] * 5]), "PHENOTYPE")
    assert (cases.family.labels, list(cases.ids)) == ((1, 2), IDS[2:])


def test_a_broken_fileset_is_named(write, read):
    pytest.importorskip("bed_reader")
    path = write_bed(write)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        read(path)
    path.with_suffix(".bim").unlink()
    with pytest.raises(InputError, match=r"needs t\.bim"):
        read(path)


def test_a_missing_library_is_named_with_its_extra(write, read, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(InputError, match=r"widefit\[omics\]"):
        read(write_vcf(write, [("rs0", "C", "A", calls(0))]))


def test_vcf_counts_each_alternative_allele(write, read):
    pytest.importorskip("cyvcf2")
    variants = [("rs0", "C", "A", calls(0)), (".", "G", "T,GA", ["1/2", "2/2", "./1", "1", *["0/0"] * 8])]
    data = read(write_vcf(write, variants))
    assert list(data.schema.names) == ["rs0_A", "1:101_T", "1:101_GA"]
    assert_array_equal(data.values.dense()[:, 0], GENOTYPES[:, 0])
    assert_array_equal(data.values.dense()[:5, 1:].T, [[1, 0, np.nan, 2, 0], [1, 2, np.nan, 0, 0]])


def test_variants_are_matched_by_id_and_allele_across_formats(write, read):
    pytest.importorskip("cyvcf2")
    pytest.importorskip("bed_reader")
    schema, notes = read(write_bed(write)).schema, []
    variants = [
        ("rs2", "A", "C", calls(2, ("1/1", "0/1", "0/0"))),
        ("rs0", "C", "A", calls(0)),
        ("rs1", "C", "T", calls(1)),
    ]
    new = read_samples(write_vcf(write, variants, "new.vcf"), Reading(), ["y"])
    with pytest.raises(InputError, match="'rs1_T', with other alleles"):
        values_like(new, schema, np.arange(12), [])
    needed = np.array([True, False, True, False])
    found = values_like(new, schema, np.arange(12), notes, needed).values.dense()
    assert_array_equal(found, np.where(needed, GENOTYPES, np.nan))
    assert "Flipped 1 variant" in notes[0]


def test_another_strand_is_not_taken_for_the_other_allele(write, read):
    def raw(allele):
        header = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE", *(f"rs{j}_{allele}" for j in range(6))]
        return write("t.raw", header, *(["f", name, 0, 0, 1, -9, *[i % 3] * 6] for i, name in enumerate(IDS)))

    schema = read(raw("A")).schema
    with pytest.raises(InputError, match="other strand"):
        values_like(read_samples(raw("T"), Reading(), ["y"]), schema, np.arange(12), [])


@pytest.mark.filterwarnings("ignore")
def test_h5ad_stays_sparse_and_has_layers(tmp_path, read):
    anndata = pytest.importorskip("anndata")
    counts = sparse.random_array((12, 5), density=0.5, format="csc", dtype=np.float32, rng=0)
    with pd.option_context("future.infer_string", False):
        obs = pd.DataFrame({"kind": pd.Categorical(["T", "B"] * 6), "depth": Y}, IDS)
        var = pd.DataFrame({"gene_symbol": list("ABCDE")}, list("abcde"))
        cells = anndata.AnnData(counts, obs, var, layers={"twice": 2 * counts.toarray()})
        cells.write_h5ad(tmp_path / "t.h5ad")
    for data in (read(tmp_path / "t.h5ad", "kind"), datasets_from_python(cells, "kind")[0]):
        assert_array_equal(data.values.dense(), counts.toarray())
        assert (data.family.labels, list(data.ids), data.about_features.symbol["c"]) == (("B", "T"), IDS, "C")
    assert_array_equal(read(tmp_path / "t.h5ad", layer="twice").values.dense(), 2 * counts.toarray())
    with pytest.raises(InputError, match="Did you mean 'twice'"):
        read(tmp_path / "t.h5ad", layer="twise")


def test_geo_characteristics_may_be_in_any_order_and_serve_as_a_sheet(write, read):
    first, second = [f"age: {y}" for y in Y], ["time: 10:30, sex: F"] * 12
    first[3], second[3] = second[3], first[3]
    about = [["!Sample_title", *IDS], *(["!Sample_characteristics_ch1", *line] for line in (first, second))]
    series = write("series.txt", *about, "!series_matrix_table_begin", ["ID_REF", *IDS], ["g", *Y], ["h", *Y])
    with pytest.raises(InputError, match="cut short"):
        read(series, "age")
    counts = write("counts.tsv", ["gene", *IDS[::-1]], ["g", *Y[::-1]], ["N_noFeature", *Y])
    data = read(counts, "age", samples=series, transpose=True)
    assert_array_equal(data.values.dense().T, [data.y])
    assert read_samples(counts, Reading(True, samples=series), ["age"]).find("time").labels()[0] == "10:30"


def test_a_cbioportal_matrix_names_genes_by_symbol_or_else_by_number(write, read):
    data = read(
        write("m.txt", ["Hugo_Symbol", "Entrez_Gene_Id", *IDS], ["TP53", 7157, *Y], ["", 99, *Y], ["Sum", 0, *Y])
    )
    assert (list(data.schema.names), list(data.ids)) == (["TP53", "99"], IDS)


def write_hapmap(write, **markers):
    header = ["rs#", "alleles", "chrom", "pos", "strand", *"abcdef", *IDS]
    rows = ([name, alleles, 1, 5, "+", *["NA"] * 6, *calls * 3] for name, (alleles, *calls) in markers.items())
    return write("g.hmp.txt", header, *rows)


def test_hapmap_calls_are_counts_of_alleles(write, read):
    markers = {
        "letters": ["G/A", "A", "R", "GA", "N"],
        "three": ["A/C/T", "AC", "CT", "TT", "AN"],
        "dashes": ["A/C", "AA", "CC", "--", "AC"],
        "indel": ["+/-", "+", "-", "0", "N"],
    }
    data, gap = read(write_hapmap(write, **markers)), np.nan
    assert list(data.schema.names) == ["letters_G", "three_C", "three_T", "dashes_C", "indel_I"]
    expected = [[0, 1, 1, gap], [1, 1, 0, gap], [0, 1, 2, gap], [0, 2, gap, 1], [2, 0, 1, gap]]
    assert_array_equal(data.values.dense()[:4].T, expected)
    new = read_samples(write_hapmap(write, **markers | {"letters": ["A", *["AA"] * 4]}), Reading(), ["y"])
    assert_array_equal(values_like(new, data.schema, np.arange(4), []).values.dense().T, [[0] * 4, *expected[1:]])
    with pytest.raises(InputError, match="'AB', which is not a HapMap call"):
        read(write_hapmap(write, m=["A/B", "AA", "AB", "BB", "AA"]))


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table.to_csv(),
        lambda table: table.to_csv(sep=" ", index_label=False),
        lambda table: "##made by PLINK 2\n#" + table.to_csv(sep="\t", index=False),
        lambda table: table.to_csv(sep=" ", index=False).replace(" ", "\xa0", 1),
    ],
    ids=["row names", "a short header", "psam", "a no-break space"],
)
def test_a_plink_phenotype_file_is_known_after_other_programs_have_saved_it(form, write, read):
    header = ["IID", "PAT", "MAT", "SEX", "PHENOTYPE", "rs1_A"]
    raw = write("t.raw", header, *([name, 0, 0, 1 + i % 2, -9, i % 3] for i, name in enumerate(IDS)))
    sheet = write("p.txt", form(pd.DataFrame({"FID": IDS[::-1], "IID": IDS, "ldl": [-9, *Y[1:]]})))
    data = read(raw, "ldl", samples=sheet)
    assert (list(data.schema.names), list(data.y)) == (["rs1_A"], list(Y[1:]))


def test_a_key_of_the_second_channel_alone_keeps_its_name(write, read):
    about = (
        ["!Sample_characteristics_ch1", *["pool: A"] * 12],
        ["!Sample_characteristics_ch2", *(f"age: {y}" for y in Y)],
    )
    table = ["!series_matrix_table_begin", ["ID_REF", *IDS], ["g", *Y], ["h", *Y], "!series_matrix_table_end"]
    assert_array_equal(read(write("series.txt", *about, *table), "age").y, Y)


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("t.rds", "", "saveRDS"),
        ("t.adat", "^HEADER", "SomaScan"),
        ("t.ped", "", "--make-bed"),
        ("t.txt", "[Header]", "Illumina"),
        ("t.csv", "<!doctype html>", "web page"),
        ("t.bed", "chr1", "regions"),
    ],
)
def test_other_files_are_named(name, line, words, write, read):
    with pytest.raises(InputError, match=words):
        read(write(name, line, "a,b", "1,2"))


@pytest.mark.parametrize("kind", ["array", "frame", "int8", "sparse"])
def test_pythons_matrices_are_neither_copied_nor_changed(kind):
    array = np.random.default_rng(0).integers(3, size=(400, 2000)).astype(np.int8 if kind == "int8" else float)
    X = {"frame": pd.DataFrame(array, copy=False), "sparse": sparse.csr_matrix(array)}.get(kind, array)
    tracemalloc.start()
    data = datasets_from_python(X, np.arange(400.0), covariates=pd.DataFrame({"sex": ["F", "M"] * 200}))[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * array.size
    assert np.shares_memory(
        *((data.values._given.data, X.data) if kind == "sparse" else (data.values.stored()[0], array))
    )
    assert_array_equal(data.covariates[:3, 0], [0, 1, 0])
    datasets_from_python(X, np.arange(400.0), missing=["2"], categories=[data.schema.names[0]])
    assert array.max() == 2


def test_a_remembered_id_column_names_new_samples(write):
    frame = pd.DataFrame({"g": Y[:3], "animal": [3, 1, 4]})
    assert list(samples_from_python(frame, id_hint="animal").ids) == ["3", "1", "4"]
    path = write("new.tsv", frame.columns, *frame.itertuples(index=False))
    assert list(read_samples(path, Reading(), ["y", "g"], "animal").ids) == ["3", "1", "4"]
    assert list(read_samples(path, Reading(), ["y", "g"], "absent").ids) == ["0", "1", "2"]


@pytest.mark.parametrize("rows", [[0, 2, 3, *range(5, 12)], slice(2, None)], ids=["filtered", "sliced"])
@pytest.mark.parametrize("name", [None, "specimen"])
def test_a_parquet_index_does_not_make_a_feature_of_an_id_column(rows, name, tmp_path):
    frame = pd.DataFrame({"patient_id": np.arange(12) + 1000, "g": Y**2, "t": Y}).rename_axis(name).iloc[rows]
    frame.to_parquet(tmp_path / "t.parquet")
    assert list(datasets_from_files(tmp_path / "t.parquet", Reading(), Roles("t"))[0].schema.names) == ["g"]


def test_parquets_lists_are_left_out_and_its_truth_values_are_known_in_text(tmp_path, read):
    frame = pd.DataFrame({"id": IDS, "passed": Y > 5, "tags": [None, *[[1, 2]] * 11], "about": [{"a": 1}] * 12})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "new.csv", index=False)
    data = read(tmp_path / "t.parquet")
    assert "Left out 'tags', 'about': lists or records, not single values." in data.notes
    new = read_samples(tmp_path / "new.csv", Reading(), [])
    assert_array_equal(values_like(new, data.schema, np.arange(12), []).values.dense().T, [Y > 5])
    frame.assign(passed=["True", *Y[1:]]).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match="'True', where a finite number"):
        values_like(read_samples(tmp_path / "new.csv", Reading(), []), data.schema, np.arange(12), [])


def test_truth_values_do_not_change_the_columns_beside_them():
    columns = {"passed": Y > 5, "asked": [True, None, False] * 4, "site": pd.Categorical([0, 1, 2] * 4)}
    data = datasets_from_python(pd.DataFrame(columns | {"said": ["true", "false", "unsure"] * 4}), Y)[0]
    labels = data.schema.vocabulary[data.values.dense()[:3, 2:].astype(int)]
    assert labels.T.tolist() == [["0", "1", "2"], ["true", "false", "unsure"]]
    assert_array_equal(data.values.dense()[:, 0], Y > 5)


def test_geo_samples_are_paired_by_accession(write, read):
    about = ["!Sample_geo_accession", *IDS], ["!Sample_characteristics_ch1", *(f"age: {y}" for y in Y)]

    def series(names):
        table = ["ID_REF", *names], ["g", *Y[:0:-1]], ["h", *Y[1:]]
        return write("series.txt", *about, "!series_matrix_table_begin", *table, "!series_matrix_table_end")

    assert_array_equal(read(series(IDS[:0:-1]), "age").y, Y[:0:-1])
    with pytest.raises(InputError, match="describes 12 samples, and its table has 11"):
        read(series("abcdefghijk"), "age")


@pytest.mark.filterwarnings("ignore")
def test_an_anndata_object_has_the_layers_of_its_file(tmp_path):
    anndata = pytest.importorskip("anndata")
    counts = sparse.random_array((12, 5), density=0.5, format="csr", rng=0)
    with pd.option_context("future.infer_string", False):
        cells = anndata.AnnData(counts)
        cells.raw = cells.copy()
        cells[:, :3].copy().write_h5ad(tmp_path / "t.h5ad")
    for backed in (None, "r"):
        cells = anndata.read_h5ad(tmp_path / "t.h5ad", backed)
        assert_array_equal(datasets_from_python(cells, Y)[0].values.dense(), counts.toarray()[:, :3])
        assert_array_equal(datasets_from_python(cells, Y, layer="raw")[0].values.dense(), counts.toarray())
        with pytest.raises(InputError, match="Did you mean 'raw'"):
            datasets_from_python(cells, Y, layer="raww")


def test_a_generic_assays_own_columns_are_not_samples(write):
    path = write("m.txt", ["ENTITY_STABLE_ID", "NAME", "SITE", *IDS], ["e1", "a", "S12", *Y], ["e2", "b", "T7", *Y])
    assert list(read_samples(path, Reading(), []).ids) == IDS


def test_a_hidden_sheet_is_read_only_when_named(tmp_path, read):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"id": IDS, "new": Y}).to_excel(book, sheet_name="data", index=False)
        pd.DataFrame({"id": IDS, "a": Y, "b": Y}).to_excel(book, sheet_name="old", index=False)
        book.sheets["old"].sheet_state = "hidden"
    assert list(read(tmp_path / "t.xlsx").schema.names) == ["new"]
    assert list(read(tmp_path / "t.xlsx", sheet="old").schema.names) == ["a", "b"]


def test_maxquants_totals_of_a_label_are_not_samples(write):
    names = ["L a", "H a", "L b", "H b"]
    header = ["Protein IDs", "Intensity", *(f"Intensity {name}" for name in ["L", "H", *names])]
    path = write("proteinGroups.txt", header, ["P1", 10, 4, 6, 1, 2, 3, 4], ["P2", 14, 6, 8, 2, 3, 4, 5])
    assert list(read_samples(path, Reading(), []).ids) == names


def test_a_parquet_file_may_have_as_much_metadata_as_half_a_million_columns_bring(tmp_path, read):
    table = pa.table({"id": IDS, "g": Y})
    with pq.ParquetWriter(tmp_path / "t.parquet", table.schema) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"about": " " * 101_000_000})
    assert_array_equal(read(tmp_path / "t.parquet").values.dense().T, [Y])
