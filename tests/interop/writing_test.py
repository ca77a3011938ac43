"""h5py, NumPy, SciPy and pandas open what kloupe saves, and a save that fails leaves the old file whole."""

import json
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

TABLE = ',id,a/b (g),kind\nr,9007199254740993,0.1,"é, 😀"\ns,-1,NA,\n'
SAVES = [
    "x old.h5",
    "all old.h5",
    "x old.npy",
    "x old.mat",
    "x old.csv",
    "x old.json",
    "x old.dat",
    "x old.npz",
    "x old.mtx",
]


@pytest.mark.parametrize("code", ["i1", "u2", "i4", "u8", "f4", "f8"])
def test_arrays(kloupe, code):
    values = (np.random.default_rng(0).random((9000, 3, 2)) * 100).astype(code)
    np.save("x.npy", values)
    kloupe("load x.npy; save x y.h5; save x y.mat; save x y.json; save x y.csv; save x y.dat")
    np.testing.assert_array_equal(h5py.File("y.h5")["data"], values, strict=True)
    np.testing.assert_array_equal(scipy.io.loadmat("y.mat")["x"], values, strict=True)
    np.testing.assert_array_equal(json.loads(Path("y.json").read_text()), values)
    np.testing.assert_array_equal(
        pd.read_csv("y.csv", header=None, float_precision="round_trip"), values.reshape(-1, 6)
    )
    np.testing.assert_array_equal(np.fromfile("y.dat", code), values.ravel())
    kloupe.loads("y.mat", values)
    kloupe.loads("y.h5", values)


def test_tables(kloupe):
    Path("t.csv").write_text(TABLE)
    shown = kloupe("load t.csv; save t u.h5; save t u.mat; save t u.json; save t u.csv; show t")
    pd.testing.assert_frame_equal(pd.read_csv("u.csv", index_col=0), pd.read_csv("t.csv", index_col=0))
    assert json.loads(Path("u.json").read_text())["a/b (g)"] == [0.1, None]
    assert list(pd.read_json("u.json")["kind"].fillna("missing")) == ["é, 😀", "missing"]
    file = h5py.File("u.h5")
    assert list(file["id"]) == [2**53 + 1, -1] and list(file["kind"].asstr()) == ["é, 😀", ""]
    again = kloupe("load u.h5; show u")
    assert all(again[key] == shown[key] for key in ("columns", "values", "text", "row_names"))
    assert scipy.io.loadmat("u.mat", variable_names=["a_b__g_"])["a_b__g_"][0, 0] == 0.1
    assert kloupe("load u.mat path=kind; show u")["values"] == ["é, 😀", None]
    assert scipy.io.loadmat("u.mat")["kind"][0, 0][0] == "é, 😀"


WORDS = ["plain", "café", "日本語", "é 😀"]


def save_words(kloupe):
    Path("t.csv").write_text("\n".join(["word", *WORDS]))
    kloupe("load t.csv sep=,; save t t.mat")


def test_text_in_a_mat_file_is_whole(kloupe):
    save_words(kloupe)
    assert list(scipy.io.loadmat("t.mat", squeeze_me=True)["word"]) == WORDS
    assert kloupe("load t.mat; show t")["values"] == WORDS


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_text_in_a_mat_file_is_whole_in_octave(kloupe):
    save_words(kloupe)
    printing = ["octave-cli", "--norc", "--no-history", "--eval", r"load t.mat; printf('%s\n', word{:})"]
    assert subprocess.run(printing, capture_output=True).stdout.decode().splitlines() == WORDS


def test_results_carry_every_field_and_their_origin(kloupe):
    command = "s = sweep x k=2..4 seed=7"
    saves = "save s s.h5; save s s.mat; save s s.json; save s.labels l.mat"
    labels = kloupe(f"x = generate blobs n=50; {command}; {saves}; show s.labels")["values"]
    file, mat, text = (
        h5py.File("s.h5"),
        scipy.io.loadmat("s.mat", squeeze_me=True),
        json.loads(Path("s.json").read_text()),
    )
    for fields, origin in (file, file.attrs), (mat, mat), (text, text):
        assert list(fields["labels"]) == labels and list(fields["k"]) == [2, 3, 4]
        assert list(fields["silhouette"])[1:] == text["silhouette"][1:]
        assert (origin["command"], origin["seed"]) == (command, 7) and origin["version"][0].isdigit()
    assert list(scipy.io.loadmat("l.mat")["labels"].ravel()) == labels
    kloupe("generate moves; t = timing; save t t.h5; save t t.mat")
    assert h5py.File("t.h5")["device"][()] == b"cpu" and scipy.io.loadmat("t.mat")["device"][0] == "cpu"


def test_npz_has_a_member_for_each_part(kloupe):
    values = np.arange(600_000.0).reshape(-1, 3, 2)
    np.save("x.npy", values)
    kloupe("set memory=1M; load x.npy; save x x.npz")
    np.testing.assert_array_equal(np.load("x.npz")["x"], values, strict=True)
    kloupe.loads("x.npz", values)
    Path("t.csv").write_text(TABLE)
    kloupe("load t.csv; save t t.npz")
    table = {name: list(column) for name, column in np.load("t.npz").items() if name != "a/b (g)"}
    assert table == {"id": [2**53 + 1, -1], "kind": ["é, 😀", ""], "row_names": ["r", "s"]}
    kloupe("x = generate blobs n=50; s = sweep x k=2..4 seed=7; save s s.npz; t = timing; save t u.npz")
    result = np.load("s.npz")
    assert list(result["k"]) == [2, 3, 4] and result["seed"] == 7 and len(result["labels"]) == 50
    assert dict(np.load("u.npz"))["device"] == "cpu"


def test_word_vectors_keep_their_words(kloupe):
    Path("v.vec").write_text("a 1 0\nb 1 1\n")
    assert kloupe("load v.vec; save v w.h5; load w.h5; nearest w a")["word"] == ["b"]


def test_a_workspace_that_is_newer_or_changed_is_refused(kloupe):
    kloupe("x = generate moves; save all w.h5")
    kloupe.refuses("load w.h5", "restore")
    with h5py.File("w.h5", "r+") as file:
        file["values/0/data"][5] = 9
    kloupe.refuses("restore w.h5", "changed")
    with h5py.File("w.h5", "r+") as file:
        file.attrs.update(kloupe_workspace=3, version="9.1.0")
    kloupe.refuses("restore w.h5", "version 3", "9.1.0")
    kloupe.refuses("x = generate moves; save x x.h5; restore x.h5", "load x.h5")


def test_a_file_that_a_reader_has_locked_is_replaced(kloupe):
    kloupe("x = generate moves n=3; save x x.h5")
    with h5py.File("x.h5") as reader:
        kloupe("x = generate moves n=5; save x x.h5 overwrite=yes")
        assert len(reader["data"]) == 3
    assert len(h5py.File("x.h5")["data"]) == 5


@pytest.mark.parametrize("room", [10, 1500, 100_000])
@pytest.mark.parametrize("save", SAVES)
def test_a_full_disk_leaves_the_old_file_whole(kloupe, save, room):
    old = Path(save.split()[1])
    old.write_text("precious")
    kloupe("x = generate moves n=1; save x small.h5")
    done = subprocess.run(
        [
            kloupe.program,
            "--keep-going",
            "-c",
            f"x = generate floats n=1e5; save {save} overwrite=yes; load small.h5",
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "too large" in done.stderr and "small: 1 int32" in done.stdout, (
        done.stderr
    )
    assert old.read_text() == "precious" and not list(Path().glob(".kloupe*"))


@pytest.mark.parametrize(
    "save, stop",
    [(save, stop) for save in SAVES for stop in (signal.SIGINT, signal.SIGKILL)]
    + [("all old.h5", signal.SIGTERM), ("x old.npz", signal.SIGTERM), ("x old.csv", signal.SIGHUP)],
)
def test_a_save_that_is_stopped_leaves_the_old_file_whole(kloupe, save, stop):
    old = Path(save.split()[1])
    old.write_text("precious")
    with subprocess.Popen(
        [kloupe.program, "--quiet", "-c", f"x = generate floats n=2e7; save {save} overwrite=yes"],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as saving:
        while saving.poll() is None and not list(Path().glob(".kloupe*")):
            time.sleep(0.0005)
        saving.send_signal(signal.SIGSTOP)
        is_under_way = any(part.stat().st_size < 6e7 for part in Path().glob(".kloupe*"))
        saving.send_signal(stop)
        saving.send_signal(signal.SIGCONT)
    if not is_under_way:
        pytest.skip("the save was too quick to stop")
    assert saving.returncode == (130 if stop == signal.SIGINT else -stop)
    assert old.read_text() == "precious"
    assert stop == signal.SIGKILL or not list(Path().glob(".kloupe*"))
