"""K-mers against KMC, event logs against pandas, and sequences as other programs save them."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import scipy.io


@pytest.mark.parametrize(("k", "canonical"), [(31, "yes"), (20, "no"), (8, "yes")])
def test_kmers_are_kmcs(kloupe, k, canonical):
    random = np.random.default_rng(k)
    genome = random.choice(list("ACGT"), 20_000)
    with open("reads.fq", "w") as file:
        for number, start in enumerate(random.integers(0, len(genome), 2000)):
            read = genome[start : start + 100]
            read = np.where(random.random(len(read)) < 0.01, random.choice(list("ACGTN"), len(read)), read)
            print(f"@{number}", "".join(read), "+", "I" * len(read), sep="\n", file=file)
    strands = [] if canonical == "yes" else ["-b"]
    for command in (
        ["kmc", f"-k{k}", "-ci1", "-cs1000000", "-t2", "-m2", "-r", *strands, "reads.fq", "kmers", "."],
        ["kmc_tools", "transform", "kmers", "dump", "-s", "kmc.tsv"],
    ):
        subprocess.run(command, check=True, capture_output=True, timeout=120)
    wanted = pd.read_csv("kmc.tsv", sep="\t", names=["value", "count"])

    kloupe(f"g = load reads.fq; r = kmers g k={k} canonical={canonical}; save r r.csv; save r r.parquet")
    pd.testing.assert_frame_equal(pd.read_csv("r.csv"), wanted)
    assert pq.read_table("r.parquet").to_pydict() == wanted.to_dict("list")


def test_a_shuffled_log_counts_as_in_pandas(kloupe):
    random = np.random.default_rng(0)
    count = 300_000
    log = pd.DataFrame(
        {
            "user": random.integers(0, 5000, count),
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 3000, count), "min"),
            "action": random.choice(["buy", "look", "search"], count),
        }
    )
    log.to_csv("log.csv", index=False)
    log = log.sort_values("at", kind="stable")
    wanted = pd.crosstab(log.action, log.groupby("user").action.shift(-1))
    assert kloupe("e = load log.csv; transitions e.action by=user time=at")["count"] == wanted.values.tolist()


@pytest.mark.parametrize(
    ("text", "options", "wanted"),
    [
        ("a b  a\n\nb a\n", "", ["a b a", "b a"]),
        ('in care,"home, alone",,\nin care,NA,in care,\n', "", ["in care home, alone", "in care ? in care"]),
        ("t1;t2\n1.0;2\n3\n", "header=yes", ["1 2", "3"]),
        ("sep=;\na,b;c\n", "", ["a,b c"]),
        ("ACN\n", "sep=none na=N", ["A C ?"]),
        ("01|1\n", "", ["01 1"]),
        ("R\u00e9S\nSS\nR\n", "sep=none limit=2", ["R \u00e9 S", "S S"]),
    ],
)
def test_ragged_lines(kloupe, text, options, wanted):
    Path("s.txt").write_text(text, encoding="utf-8")
    assert kloupe(f"s = load s.txt format=sequences {options}; show s")["values"] == wanted


def test_ragged_numbers_are_numbers_and_a_plain_load_points_to_them(kloupe):
    Path("s.csv").write_text("9,10\n10,9\n9,9,10\n")
    kloupe.refuses("load s.csv", "format=sequences")
    pairs = kloupe("s = load s.csv format=sequences; save all all.h5; restore all.h5; transitions s")
    assert (pairs["states"], pairs["count"]) == ([9, 10], [[1, 2], [1, 0]])
    kloupe.refuses("s = load s.csv format=sequences; kmeans s k=2", "sequences")
    kloupe.refuses("s = load s.csv format=sequences; calc s+1", "sequences")


def test_a_first_line_unlike_the_others_is_noted(kloupe):
    Path("s.csv").write_text("first,second\na,b\nb,a,a\n")
    kloupe("load s.csv format=sequences")
    assert "header=yes" in kloupe.notes


def cells(*vectors):
    array = np.empty(len(vectors), object)
    for place, vector in enumerate(vectors):
        array[place] = vector
    return array


def test_a_cell_array_of_vectors_is_sequences(kloupe):
    games = cells(np.array([1.0, 2, 2]), np.zeros((0, 0)), np.array([[2], [1]], np.int8))
    scipy.io.savemat("games.mat", {"games": games})
    assert kloupe("s = load games.mat; transitions s")["count"] == [[0, 1], [1, 1]]
    assert kloupe("s = load games.mat path=games/0")["shape"] == [1, 3]

    words = cells(cells("up", "down"), cells("up"))
    scipy.io.savemat("more.mat", {"words": words, "blocks": cells(np.eye(2), np.ones(3))})
    assert kloupe("s = load more.mat path=words; show s")["values"] == ["up down", "up"]
    kloupe.refuses("load more.mat path=blocks", "blocks/0")

    with h5py.File("v73.mat", "w") as file:
        parts = [file.create_dataset(f"#refs#/{i}", data=games[i].reshape(-1, 1)) for i in (0, 2)]
        for part in parts:
            part.attrs["MATLAB_class"] = np.bytes_("double")
        references = file.create_dataset("games", data=[[part.ref for part in parts]], dtype=h5py.ref_dtype)
        references.attrs["MATLAB_class"] = np.bytes_("cell")
    assert kloupe("s = load v73.mat; transitions s")["count"] == [[0, 1], [1, 1]]
