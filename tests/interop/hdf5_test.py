"""HDF5 files that are damaged, too new, on a file system without locks, or awkward to stream."""

import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest


def zero_the_heap(path):
    """Zeroes a sector's worth of a heap of strings, from its first object on."""
    whole = bytearray(Path(path).read_bytes())
    start = whole.index(b"GCOL\1") + 16
    whole[start : start + 512] = bytes(512)
    Path(path).write_bytes(whole)


def test_a_zeroed_heap_is_an_error_that_costs_no_value(kloupe):
    Path("t.csv").write_text("a,b\n1,x\n2,y\n")
    kloupe("load t.csv; save t t.h5; save all w.h5")
    with h5py.File("linked.h5", "w") as file:
        file["far"] = h5py.ExternalLink("t.h5", "b")
    zero_the_heap("t.h5")
    zero_the_heap("w.h5")
    commands = ["load t.h5", "load t.h5 path=b", "contents t.h5", "restore w.h5", "load linked.h5 path=far"]
    script = "; ".join(["kept = load t.csv", *commands, "show kept.a"])
    done = subprocess.run(
        [kloupe.program, "--format", "json", "--keep-going", "-c", script], capture_output=True, timeout=20
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert ["damaged" in result["error"] for result in results[1:-1]] == [True] * len(commands)
    assert results[-1]["values"] == [1, 2]


def test_an_attribute_that_is_damaged_is_not_taken_for_absent(kloupe):
    with h5py.File("f.h5", "w") as file:
        file["x"] = np.int8([-1])
        file["x"].attrs["_Unsigned"] = "true"
    kloupe.loads("f.h5", np.uint8([255]))
    zero_the_heap("f.h5")
    kloupe.refuses("load f.h5", "damaged")


def test_a_damaged_chunk_index_ends_a_streamed_pass(kloupe):
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("x", data=np.ones((100_000, 4)), chunks=(500, 4))
    whole = bytearray(Path("f.h5").read_bytes())
    start = whole.rindex(b"TREE\1")
    whole[start : start + 512] = bytes(512)
    Path("f.h5").write_bytes(whole)
    kloupe.refuses("set memory=1M; load f.h5; describe f", "damaged")


def test_a_file_that_is_too_new_is_called_that(kloupe, monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # libhdf5 1.10 leaks as it refuses the dataset
    with h5py.File("f.h5", "w", libver="latest") as file:
        file["plain"] = np.arange(3)
        file.create_dataset("packed", data=np.arange(3), compression="gzip")
    kloupe.loads("f.h5 path=plain", np.arange(3))
    listed = kloupe("contents f.h5")
    if listed["dtype"] == ["int64", "int64"]:  # the linked HDF5 is as new as h5py's
        kloupe.loads("f.h5 path=packed", np.arange(3))
    else:
        assert listed["dtype"] == ["too new", "int64"]
        kloupe.refuses("load f.h5 path=packed", "f.h5 is too new for HDF5 1.")
    Path("f.h5").write_bytes(re.sub(rb"(?s)^(.{8}).", rb"\1" + b"\x63", Path("f.h5").read_bytes()))
    kloupe.refuses("load f.h5", "f.h5 is too new")


@pytest.mark.skipif(bool(os.getenv("KLOUPE_SANITIZE")), reason="a sanitizer must be the first library")
def test_a_file_system_without_locks(kloupe):
    source = "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }"
    Path("no_locks.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "no_locks.so", "no_locks.c"], check=True)
    commands = "x = generate moves n=5; save x x.h5; save all w.h5; restore w.h5; contents x.h5; load x.h5"
    assert kloupe(commands, env={**os.environ, "LD_PRELOAD": "./no_locks.so"})["shape"] == [5]


def test_a_file_that_is_being_written_is_refused(kloupe):
    with h5py.File("f.h5", "w") as file:
        file["x"] = [1]
        file.flush()
        kloupe.refuses("load f.h5", "locked")


def bytes_read_by(kloupe, commands):
    """Linux adds a child's count to its parent's when it is reaped."""
    counts = Path("/proc/self/io")
    if not counts.exists():
        kloupe(commands)
        return 0
    before = int(counts.read_text().split()[1])
    kloupe(commands)
    return int(counts.read_text().split()[1]) - before


@pytest.mark.parametrize(
    "shape, storage",
    [
        ((150_000, 4), {"chunks": (150_000, 1)}),
        ((150_000, 4), {"chunks": (150_000, 1), "compression": "lzf", "shuffle": True}),
        ((50_000, 3, 4), {"chunks": (21_000, 2, 3), "fletcher32": True, "dtype": ">f8"}),
        ((600_000,), {"chunks": (100_000,), "compression": "gzip", "compression_opts": 1}),
    ],
)
def test_tall_chunks_are_streamed_in_one_reading(kloupe, shape, storage):
    values = np.random.default_rng(0).normal(size=shape)
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("x", data=values, **storage)
    read = bytes_read_by(kloupe, "set memory=1M; load f.h5; save f f.npy")
    assert "by blocks" in kloupe.notes and read < 5 * values.nbytes
    np.testing.assert_array_equal(np.load("f.npy"), values)


def test_tall_chunks_need_a_temporary_folder(kloupe):
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("x", data=np.arange(4e5).reshape(-1, 4), chunks=(100_000, 1), compression="lzf")
    absent = {**os.environ, "TMPDIR": "absent"}
    kloupe.refuses("set memory=1M; load f.h5; describe f", "absent", "TMPDIR", env=absent)
