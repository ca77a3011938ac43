"""Loading files from the page cache, against Polars, pandas, h5py and NumPy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import polars as pl
from cpu_ceilings import reading
from harness import Array, Kloupe, check, median_ms, ms, row, versus
from workloads import blobs


def load_ms(kloupe: Kloupe, arguments: str) -> float:
    return kloupe.median_ms(f"x = load {arguments}")


def write_csv(path: Path, form: str, size: float) -> Array:
    """Writes a CSV of `size` bytes by repeating 20,000 rows of 16 columns. Returns those rows' numbers."""
    cells = [
        [form % value for value in line]
        for line in np.random.default_rng(0).normal(0, 50, (20_000, 16)).tolist()
    ]
    text = "".join(",".join(line) + "\n" for line in cells)
    path.write_text(",".join(f"c{j}" for j in range(16)) + "\n" + text * round(size / len(text)))
    return np.array([[float(cell) for cell in line] for line in cells])


def csv(kloupe: Kloupe) -> None:
    path = kloupe.path("x.csv")
    for form, precision in ("%.4f", "4 decimals"), ("%r", "17 digits"):
        write_csv(path, form, 5e7)
        tenth = load_ms(kloupe, str(path))
        wanted = write_csv(path, form, 5e8)
        ours = load_ms(kloupe, str(path))
        check(np.all(kloupe.get("x").reshape(-1, *wanted.shape) == wanted), "the rounding")
        ceiling = reading(path.stat().st_size)
        versus(
            f"500 MB CSV, {precision}",
            ours,
            "polars.read_csv",
            median_ms(partial(pl.read_csv, path)),
            ceiling,
        )
        versus("the same", ours, "pandas.read_csv", median_ms(partial(pd.read_csv, path)), ceiling)
        row("a tenth of it", ms(tenth), "", f"1/{ours / tenth:.1f} of the time")


def read_hdf5(path: Path, name: str) -> Array:
    with h5py.File(path) as file:
        array: Array = file[name][:]
        return array


def binary(kloupe: Kloupe) -> None:
    points, h5, npy, raw = (
        blobs(4_000_000, 32),
        kloupe.path("x.h5"),
        kloupe.path("x.npy"),
        kloupe.path("x.dat"),
    )
    with h5py.File(h5, "w") as file:
        file["plain"] = points
        file.create_dataset("gzip", data=points, compression="gzip", compression_opts=1)
        file.create_dataset(
            "shuffled", data=points, compression="gzip", compression_opts=1, shuffle=True, chunks=(8192, 32)
        )
    np.save(npy, points)
    points.tofile(raw)
    cases: list[tuple[str, str, str, Callable[[], object]]] = [
        ("HDF5, gzip in h5py's chunks", f"{h5} path=gzip", "h5py", partial(read_hdf5, h5, "gzip")),
        (
            "HDF5, shuffle and gzip in 1 MiB chunks",
            f"{h5} path=shuffled",
            "h5py",
            partial(read_hdf5, h5, "shuffled"),
        ),
        ("HDF5, contiguous", f"{h5} path=plain", "h5py", partial(read_hdf5, h5, "plain")),
        (".npy", str(npy), "numpy.load", partial(np.load, npy)),
        ("raw", f"{raw} dtype=float32 shape=-1x32", "numpy.fromfile", partial(np.fromfile, raw, np.float32)),
    ]
    for work, arguments, peer, read in cases:
        ours = load_ms(kloupe, arguments)
        check(np.array_equal(kloupe.get("x"), points), work)
        versus(f"488 MiB {work}", ours, peer, median_ms(read), reading(2 * points.nbytes))
        peak = kloupe.peak_mib(f"load {arguments}")
        row("its peak memory", f"{peak:.0f} MiB")


def growth(kloupe: Kloupe) -> None:
    """Loads each kind of text file at two sizes, ten times apart, to show how time and memory grow."""
    texts: dict[str, tuple[int, Callable[[int], str], str]] = {
        "columns of a CSV": (
            100_000,
            lambda n: ",".join(f"c{j}" for j in range(n)) + ("\n" + "1.5," * (n - 1) + "2") * 5,
            "",
        ),
        "rows of distinct text": (
            300_000,
            lambda n: "name,x\n" + "".join(f'"id {i * 7919 % n}",1\n' for i in range(n)),
            "",
        ),
        "bytes in one cell": (3_000_000, lambda n: 'a,b\n1,"' + "x" * n + '"\n', ""),
        "FASTA letters": (20_000_000, lambda n: ">a\n" + "ACGT" * (n // 4), ""),
        "documents": (
            10_000,
            lambda n: "".join(" ".join(f"w{i * j % n}" for j in range(50)) + "\n" for i in range(n)),
            "format=documents",
        ),
    }
    for what, (size, text, options) in texts.items():
        times, peaks, arguments = [], [], f"{kloupe.path('x.txt')} {options}"
        for count in size, 10 * size:
            kloupe.path("x.txt").write_text(text(count))
            times.append(load_ms(kloupe, arguments))
            peaks.append(kloupe.peak_mib(f"load {arguments}"))
        row(
            f"{10 * size:,} {what}",
            f"{ms(times[1])}, {peaks[1]:.0f} MiB",
            f"a tenth: {ms(times[0])}, {peaks[0]:.0f} MiB",
            f"{times[1] / times[0]:.1f}x its time",
        )


BENCHMARKS = [csv, binary, growth]
