"""Writes the tutorials' tables to a folder: `python examples/tutorial_data.py demo`. All are invented."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

NEW = 5  # samples at the end of each table, which are set aside to be predicted


def measurements(rng, rows, columns, sample, feature):
    """Standard normal features in families of ten, whose members correlate at 0.3 as those of a pathway might."""
    shared = rng.standard_normal((rows + NEW, columns // 10)).repeat(10, axis=1)
    values = np.sqrt(0.3) * shared + np.sqrt(0.7) * rng.standard_normal(shared.shape)
    ids = pd.Index([f"{sample}{k + 1:03d}" for k in range(rows + NEW)], name="id")
    return pd.DataFrame(values, ids, [f"{feature}{j + 1}" for j in range(columns)])


def write(path, table, outcomes):
    table[:-NEW].to_csv(path)
    table[-NEW:].drop(columns=outcomes).to_csv(path.with_stem(f"new_{path.stem}"))


def mice(folder, rng):
    """Glucose rises with met12, falls with met85, and jumps where met230 is high. met86 is all but a copy of met85."""
    X = measurements(rng, 90, 400, "M", "met")
    X["met86"] = X.met85 + rng.normal(0, 0.03, len(X))
    glucose = 9 + 1.2 * X.met12 - 0.9 * X.met85 + 2 * (X.met230 > 0) + rng.normal(0, 0.7, len(X))
    write(folder / "mice.csv", (X + 5).assign(glucose=glucose).round(2), "glucose")


def tumours(folder, rng):
    """The odds of a response rise with GENE7 and GENE305, and fall with GENE512. Genes are rows."""
    X = measurements(rng, 140, 800, "T", "GENE")
    responds = rng.random(len(X)) < expit(-1 + 2.4 * X.GENE7 + 1.8 * X.GENE305 - 1.8 * X.GENE512)
    levels = (X + rng.uniform(5, 11, X.shape[1])).round(2)
    levels[:-NEW].T.to_csv(folder / "tumours.tsv", sep="\t", index_label="gene")
    levels[-NEW:].T.to_csv(folder / "new_tumours.tsv", sep="\t", index_label="gene")
    outcome = responds.map({True: "responder", False: "resistant"}).rename("outcome")
    outcome[:-NEW].to_csv(folder / "patients.csv")


def cohort(folder, rng):
    """The hazard of relapse rises with age and PROT21, and falls with PROT140."""
    X = measurements(rng, 220, 300, "P", "PROT")
    age = rng.integers(35, 85, len(X))
    relapse = rng.exponential(60 / np.exp(0.03 * (age - 60) + 0.9 * X.PROT21 - 0.7 * X.PROT140))
    last_visit = rng.uniform(24, 96, len(X))
    months = np.ceil(np.minimum(relapse, last_visit))
    table = X.assign(age=age, months=months, relapsed=(relapse <= last_visit).astype(int)).round(2)
    write(folder / "cohort.csv", table, ["months", "relapsed"])


def traps(folder, rng):
    """The catch a night rises with env8 and falls with env95. It varies more than Poisson counts would."""
    X = measurements(rng, 120, 200, "site", "env")
    nights = rng.integers(2, 11, len(X))
    rate = np.exp(0.5 + 0.7 * X.env8 - 0.5 * X.env95) * rng.gamma(8, 1 / 8, len(X))
    write(folder / "traps.csv", X.round(2).assign(nights=nights, moths=rng.poisson(nights * rate)), "moths")


def flour(folder, rng):
    """Near-infrared spectra of mixtures, with scatter. Protein absorbs at 1510, 2054 and 2180 nm. F017 is bad."""
    nm, rows = np.arange(1100, 2500, 4), 80 + NEW

    def absorbance(*peaks):
        return sum(height * np.exp(-0.5 * ((nm - centre) / width) ** 2) for centre, width, height in peaks)

    pure = [
        absorbance((1510, 22, 0.5), (2054, 18, 0.8), (2180, 20, 0.9)),  # protein
        absorbance((1450, 45, 1.2), (1940, 40, 2.2)),  # water
        absorbance((1210, 20, 0.5), (1725, 16, 1.1), (2310, 16, 1.6)),  # fat
        absorbance((1200, 45, 0.15), (1560, 110, 0.35), (2100, 65, 0.55), (2290, 60, 0.5), (2500, 90, 0.8)),  # starch
    ]
    percent = rng.normal([12, 13, 3], [1.8, 1.2, 0.7], (rows, 3))
    spectra = np.column_stack([percent, 100 - percent.sum(axis=1)]) / 100 @ pure
    spectra = spectra * rng.normal(1, 0.1, (rows, 1)) + rng.normal(0.3, 0.04, (rows, 1))
    spectra += rng.normal(0, 0.0015, spectra.shape)
    spectra[16] += 0.15 * np.sin(nm / 45)
    table = pd.DataFrame(spectra.round(4), pd.Index([f"F{k + 1:03d}" for k in range(rows)], name="id"), nm)
    table.insert(0, "protein", (percent[:, 0] + rng.normal(0, 0.15, rows)).round(2))
    write(folder / "flour.csv", table, "protein")


def herd(folder, rng):
    """A PLINK fileset of 60 families of ten. Weight has many small effects and a large one, of snp700."""
    rows, markers, family = 600, 1500, np.arange(600) // 10
    counts = np.zeros((rows, markers), dtype=np.uint8)
    for parent in rng.random((2, 2, 60, markers)) < rng.uniform(0.15, 0.5, markers):
        crossovers = (rng.random((rows, markers)) < 0.01).cumsum(axis=1) + rng.integers(2, size=(rows, 1))
        counts += np.where(crossovers % 2, parent[0, family], parent[1, family])
    effects = rng.normal(0, 0.5, markers)
    effects[700] = 14
    ids, sex = [f"calf{k + 1:03d}" for k in range(rows)], rng.choice(["female", "male"], rows)
    weight = 250 + (counts - counts.mean(axis=0)) @ effects + 40 * (sex == "male") + rng.normal(0, 14, rows)
    sheet = pd.DataFrame({"IID": ids, "sex": sex, "weight": weight.round(1)})
    sheet.assign(weight=sheet.weight.where(np.arange(rows) % 10 > 0)).to_csv(folder / "calves.csv", index=False)
    codes = np.array([3, 2, 0], dtype=np.uint8)[counts.T]
    packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    (folder / "herd.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    (folder / "herd.fam").write_text("".join(f"f{k} {name} 0 0 0 -9\n" for k, name in zip(family, ids)))
    places = ((j, j // 150 + 1, j % 150 * 500_000 + 1) for j in range(markers))
    (folder / "herd.bim").write_text("".join(f"{chromosome} snp{j} 0 {at} A G\n" for j, chromosome, at in places))


def write_tables(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for seed, make in enumerate([mice, tumours, cohort, traps, flour, herd]):
        make(folder, np.random.default_rng(seed))


if __name__ == "__main__":
    write_tables(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
