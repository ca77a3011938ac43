"""Past a limit, a file is refused without a large allocation: all of this runs in 400 MB of address space."""

import gzip
import os
import resource
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

pytestmark = pytest.mark.skipif(bool(os.getenv("KLOUPE_SANITIZE")), reason="sanitizers reserve terabytes")


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))


def refuses(kloupe, commands, *words):
    kloupe.refuses(f"set threads=2; {commands}", *words, preexec_fn=confine)


def test_a_declared_size_is_held_against_the_memory(kloupe):
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("large", (10**8,), "f8", chunks=True)
        file.create_dataset("wraps", (2**32, 2**32), "f8", chunks=(1, 1))
        file.create_dataset("records", (2**40,), "i4,f8", chunks=True)
        file.create_dataset("deep", (1,) * 9, "f8")
    for path in "large", "wraps", "records":
        refuses(kloupe, f"t = load f.h5 path={path}; transpose t", "memory")
    refuses(kloupe, "load f.h5 path=deep", "8-dimensional")
    assert kloupe("load f.h5 path=large limit=9", preexec_fn=confine)["shape"] == [9]

    scipy.io.savemat("f.mat", {"x": np.zeros((3, 7))})
    Path("f.mat").write_bytes(
        Path("f.mat").read_bytes().replace(struct.pack("<ii", 3, 7), struct.pack("<ii", 10**6, 10**6))
    )
    refuses(kloupe, "load f.mat", "memory")
    Path("v.bin").write_bytes(b"2000000000 300\nword \0\0\0\0")
    refuses(kloupe, "load v.bin", "2,000,000,000")


def test_lines_and_columns_are_limited(kloupe):
    with open("long.csv", "wb") as file:
        file.write(b"1,2\n" * 2000)
        file.truncate(1 << 32)
    refuses(kloupe, "load long.csv", "line of over 64 MiB")
    with gzip.open("long.csv.gz", "wb", 1) as packed:
        packed.write(b"1," * (40 << 20))
    refuses(kloupe, "load long.csv.gz", "line of over 64 MiB")
    Path("wide.csv").write_text("1," * (1 << 20) + "1\n")
    refuses(kloupe, "load wide.csv", "1,048,577 columns")
    refuses(kloupe, "load /dev/zero", "device")


def test_commands_are_limited(kloupe):
    Path("again.kl").write_text("source again.kl")
    refuses(kloupe, "source again.kl", "32")
    for script in "show 'x\n" + "list\n" * 100_000, "x" * (2 << 20) + "\nlist\n":
        done = subprocess.run(
            [kloupe.program, "--keep-going"],
            input=script,
            capture_output=True,
            text=True,
            preexec_fn=confine,
            timeout=60,
        )
        assert done.returncode == 1 and "1 MiB and 1,000 lines" in done.stderr and not done.stdout
