"""The same answers from memory, by blocks from the file, and on any number of ranks.

KLOUPE_MPI names kloupe-mpi, and KLOUPE_DEVICE=gpu runs it all on a GPU."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from conftest import PROGRAM

DEVICE = os.environ.get("KLOUPE_DEVICE", "cpu")
MPI_PROGRAM = os.environ.get("KLOUPE_MPI")
RANDOM = np.random.default_rng(0)
SMALL = "set memory=1M gpu_memory=8M;"


def command(ranks, script):
    if ranks and not MPI_PROGRAM:
        pytest.skip("kloupe-mpi was not built")
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks), MPI_PROGRAM]
    return [*(launch if ranks else [PROGRAM]), "--format", "json", "--device", DEVICE, *script]


def run(script, ranks=0, status=0, options=()):
    done = subprocess.run(
        command(ranks, [*options, "-c", script]), capture_output=True, text=True, timeout=200
    )
    assert done.returncode == status, [line for line in done.stderr.splitlines() if "note:" not in line]
    results = [json.loads(line) for line in done.stdout.splitlines()]
    return [result for result in results if result["command"] != "set"], done.stderr


def assert_alike(got, wanted, where):
    if isinstance(wanted, dict):
        assert got.keys() == wanted.keys(), where
        for key in wanted.keys() - {"timing", "notes"}:
            assert_alike(got[key], wanted[key], f"{where} {wanted.get('command', '')}.{key}")
    elif isinstance(wanted, list):
        assert len(got) == len(wanted), where
        for i, pair in enumerate(zip(got, wanted, strict=True)):
            assert_alike(*pair, f"{where}[{i}]")
    else:
        assert got == (pytest.approx(wanted, abs=1e-6, rel=1e-9) if isinstance(wanted, float) else wanted), (
            where
        )


def outcome(script, ranks=0):
    """The results, and the arrays that the script saved as out_*.npy."""
    results, _ = run(script, ranks)
    saved = {path.name: np.load(path) for path in Path().glob("out_*.npy")}
    for path in Path().glob("out_*"):
        path.unlink()
    return results, saved


def assert_same_outcome(script, ranks=0, prefix=""):
    wanted, arrays = outcome(script)
    got, others = outcome(prefix + script, ranks)
    assert_alike(got, wanted, "")
    assert others.keys() == arrays.keys()
    for name, array in arrays.items():
        if array.dtype.kind == "f":
            np.testing.assert_allclose(others[name], array, atol=1e-6, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(others[name], array, name, strict=True)
    return got


def blobs(rows, columns):
    centres = RANDOM.normal(0, 4, (4, columns))
    return (centres[RANDOM.integers(0, 4, rows)] + RANDOM.normal(size=(rows, columns))).astype("f4")


def write_data(rows):
    x = blobs(rows, 6)
    if rows > 100:
        x[rows // 3, 2] = np.nan
    np.save("x.npy", x)
    np.save("m.npy", RANDOM.integers(-3, 5, 6 * rows + 1).astype("i4"))
    np.save("ids.npy", RANDOM.integers(0, 300, 3 * rows) << 40)
    np.save("groups.npy", np.arange(rows) % 2 * 10)
    np.save("far.npy", np.outer([0, 1e3, 2e3], np.ones(6)))  # seeds of which two get no row


LINEAR = """
x = load x.npy; m = load m.npy; ids = load ids.npy; groups = load groups.npy
count m; count m range=0..2; count ids; histogram x bins=7; histogram m bins=3 range=0..3
transitions m; transitions m lag=2; markov m order=0..1; kmers m k=2 top=3
describe x; describe x by=groups
show x limit=2; select x sample=2; show ans
r = kmeans x k=2 missing=skip; save r.labels out_labels.npy; show r.centroids; count r.labels
s = sweep x k=2..3 missing=skip; p = pick s k=3; save p.labels out_picked.npy
kmeans x k=2 init=first metric=cosine missing=skip
far = load far.npy; kmeans x k=3 init=far iterations=2 missing=skip
q = silhouette x r.labels missing=skip; save q.values out_values.npy
silhouette x groups sample=3000 missing=skip
z = scale x; save z out_scaled.npy; kmeans z k=2 missing=skip
"""

WHOLE = """
q = silhouette x r.labels metric=euclidean missing=skip; save q.values out_pairs.npy
save q.neighbor out_next.npy
sweep x k=2..3 metric=euclidean missing=skip; sweep x k=1..3 criterion=gap missing=skip
agreement r.labels groups; y = add x 1; save y out_sum.npy; plot x by=r.labels; plot q; count r.labels
select x where=r.labels==1; save ans out_chosen.npy
w = select x missing=drop; a = similarity w above=0.99; save a.column out_above.npy
b = similarity w top=2; save b.index out_top.npy; h = hdbscan w min_samples=2; save h.labels out_dense.npy
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_mca_base_env_list", "ASAN_OPTIONS=detect_leaks=0")  # Open MPI has many
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def test_from_the_file():
    write_data(300_001)
    results = assert_same_outcome(LINEAR + "plot x by=r.labels; plot q", prefix=SMALL)
    assert all("by blocks" in result["notes"][0] for result in results[:4])


@pytest.mark.parametrize(("ranks", "rows"), [(1, 1001), (2, 1001), (3, 1001), (5, 1001), (5, 4)])
def test_on_ranks(ranks, rows):
    write_data(rows)
    assert_same_outcome(LINEAR + WHOLE, ranks)


PREPARE = """
x = load x.npy; z = scale x; p = pca z dims=3; s = sweep p k=2..3 missing=skip; r = pick s k=3
save z out_z.npy; save p out_p.npy; save p.loadings out_loadings.npy; save r.labels out_labels.npy
y = calc "log1p(abs(x) / rowsum(abs(x))) - mean(z * z) + median(x)"; y = multiply y y
y = select y columns=4,1 missing=drop; y = transpose y; save y out_y.npy
c = load c.npz; c = scale c method=total; c = calc "log1p(c * 1e4)"; q = pca c; save q out_q.npy
"""


@pytest.mark.parametrize(("ranks", "prefix"), [(2, ""), (3, ""), (0, SMALL), (3, SMALL)])
def test_preparing_gives_the_same_bits(ranks, prefix):
    write_data(60_001)
    scipy.sparse.save_npz("c.npz", scipy.sparse.random(700, 300, density=0.03, format="csr", rng=RANDOM))
    _, wanted = outcome("set device=cpu threads=1;" + PREPARE)
    _, got = outcome(prefix + PREPARE, ranks)
    assert len(wanted) == 6
    for name, array in wanted.items():
        assert got[name].tobytes() == array.tobytes(), name


def test_on_ranks_from_the_file():
    write_data(150_001)
    assert_same_outcome(LINEAR, 3, prefix=SMALL)


def test_a_table_on_ranks():
    write_data(1001)
    np.savetxt("x.csv", np.load("x.npy"), delimiter=",")
    np.savetxt("m.csv", np.load("m.npy"), "%d")
    assert_same_outcome((LINEAR + WHOLE).replace("x.npy", "x.csv", 1).replace("m.npy", "m.csv", 1), 3)


@pytest.mark.parametrize(("ranks", "rows"), [(0, 3000), (2, 301), (3, 301), (5, 3)])
def test_similarity(ranks, rows):
    words = np.array([f"w{i}" for i in range(200)])
    Path("v.vec").write_text("".join(f"{w} {' '.join(map(str, RANDOM.normal(size=6)))}\n" for w in words))
    Path("d.txt").write_text(
        "".join(" ".join(RANDOM.choice(words, 150 if rows > 999 else 5)) + "\n" for _ in range(rows))
    )
    np.save("x.npy", np.tile(blobs(rows, 200), (2, 1)))
    script = """
    v = load v.vec; d = load d.txt format=documents; x = load x.npy
    q = select d rows=0..1; few = select x rows=0..1
    r = similarity d vectors=v top=2 weight=tfidf; save r.index out_0.npy; save r.score out_1.npy
    r = similarity q d vectors=v; save r.score out_2.npy
    r = similarity x top=4; save r.index out_3.npy; save r.score out_4.npy
    r = similarity few x; save r.score out_5.npy; nearest v w7
    """
    assert_same_outcome(script, ranks, prefix="set gpu_memory=8M;")


def write_forms(array):
    h5py = pytest.importorskip("h5py")
    with h5py.File("f.h5", "w") as file:
        file["whole"] = array
        file.create_dataset("packed", data=array, chunks=(999, 2), compression="gzip", shuffle=True)
        file.create_dataset("checked", data=array, chunks=(5000, 5), fletcher32=True)
    np.save("turned.npy", np.asfortranarray(array))
    array.astype(">i4").tofile("big.raw")
    return [
        "f.h5 path=whole",
        "f.h5 path=packed",
        "f.h5 path=checked",
        "turned.npy",
        "big.raw dtype=int32 endian=big shape=-1x5",
    ]


@pytest.mark.parametrize("ranks", [0, 3])
def test_every_form_of_file_is_read_and_saved_by_blocks(ranks):
    array = RANDOM.integers(0, 9, (200_003, 5)).astype("i4")
    forms = write_forms(array)
    script = "".join(
        f"x = load {form} limit=200000; count x; save x {i}.npy;" for i, form in enumerate(forms)
    )
    script += "save x x.h5; save x x.csv; save x x.json; save x x.raw; drop ans; save all all.h5"
    results, _ = run(SMALL + script, ranks)
    array = array[:200_000]
    for i in range(len(forms)):
        assert "by blocks" in results[3 * i]["notes"][0]
        assert results[3 * i + 1]["count"] == np.bincount(array.ravel()).tolist()
        np.testing.assert_array_equal(np.load(f"{i}.npy"), array)
    shown = run(SMALL + f"x = load {forms[1]} limit=200000; plot x; kmeans x k=2; show x", ranks)[0][-1]
    assert shown["values"] == array.tolist()
    run("load x.h5; save x h5.npy; load x.csv; save x csv.npy; restore all.h5; save x all.npy")
    for copy in [*map(np.load, ["h5.npy", "csv.npy", "all.npy"]), json.loads(Path("x.json").read_text())]:
        np.testing.assert_array_equal(copy, array)
    assert Path("x.raw").read_bytes() == array.tobytes()


@pytest.mark.parametrize(
    "refused", ["table x", "similarity x top=1", "silhouette x groups metric=euclidean missing=skip"]
)
def test_other_commands_give_the_size_and_a_way_out(refused):
    write_data(300_000)
    message = run(SMALL + "x = load x.npy; groups = load groups.npy;" + refused, status=1)[0][-1]["error"]
    assert "MiB" in message and ("sample=" in message or "metric=sqeuclidean" in message), message


@pytest.mark.parametrize("change", ["shrinks", "is written", "is replaced"])
def test_a_file_that_changes(change):
    np.save("m.npy", np.zeros(1 << 22, "i4"))
    os.utime("m.npy", (1, 1))
    with subprocess.Popen(command(0, []), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as kloupe:
        print(SMALL + "m = load m.npy", file=kloupe.stdin, flush=True)
        assert "by blocks" in kloupe.stdout.readline() + kloupe.stdout.readline()
        if change == "is replaced":
            Path("m.npy").unlink()
        with Path("m.npy").open("r+b" if change == "is written" else "wb") as file:
            file.seek(4000)
            file.write(b"\1")
        result = json.loads(kloupe.communicate("count m\n", timeout=60)[0])
    assert result["count"] == [1 << 22] if change == "is replaced" else "has changed" in result["error"]


def test_an_error_on_any_rank_ends_all_with_one_message():
    x = blobs(1001, 3)
    x[1000, 1] = np.inf
    np.save("x.npy", x)
    results, message = run("x = load x.npy; kmeans x k=2; pca x dims=2; count x", 3, 1, ["--keep-going"])
    assert message.count("row 1000") == 2 and "error" in results[1]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("load x.npy", "on rank 1: cannot open"),
        ("load ../m.npy", "this command differs"),
        ("load y.npy", "rows differs"),
    ],
)
def test_ranks_that_see_different_things_stop(other, words):
    write_data(1001)
    Path("b").mkdir()
    Path("y.npy").symlink_to("x.npy")
    Path("b/y.npy").symlink_to("../m.npy")
    first = command(1, ["-c", other.replace("../", "") + "; generate moves"])
    second = [":", "-wdir", "b", *command(1, ["-c", other + "; generate moves"])[3:]]
    done = subprocess.run(first + second, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and done.stderr.count(words) == 1, done.stderr


def test_what_is_not_distributed_says_so():
    results, _ = run("x = generate blobs n=50; table x; timing out=t.csv; history out=h.kl", 2)
    assert "not distributed" in results[1]["notes"][0]
    assert len(Path("t.csv").read_text().splitlines()) == 2
