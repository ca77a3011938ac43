"""Loading Parquet from the page cache, against pyarrow, whose own library decodes it for both."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Kloupe, check, median_ms, row, versus

ROWS = 2_000_000


def tables() -> Iterator[tuple[str, dict[str, Any], int | None]]:
    """Yields a name, the columns, of which x is checked, and the rows in a row group."""
    random = np.random.default_rng(0)
    numbers = {f"c{j}": random.normal(size=ROWS) for j in range(15)}
    yield "2M x 16 float64", {"x": random.normal(size=ROWS), **numbers}, None

    embeddings = pa.FixedSizeListArray.from_arrays(random.standard_normal(200_000 * 384, np.float32), 384)
    yield "200k x 384 embeddings", {"x": embeddings}, None
    yield "the same in 200 row groups", {"x": embeddings}, 1000

    towns = pa.array([f"town {i}" for i in range(1000)])
    sales = {
        "x": random.normal(size=ROWS),
        "id": np.arange(ROWS),
        "count": pa.array(random.integers(0, 99, ROWS), mask=random.random(ROWS) < 0.1),
        "town": towns.take(random.integers(0, 1000, ROWS)),
        "day": pa.array(random.integers(18_000, 20_000, ROWS, np.int32), pa.date32()),
    }
    yield "2M rows of numbers, categories and days", sales, None
    names = pa.array(random.permutation(ROWS)).cast(pa.string())
    yield "2M distinct strings", {"x": sales["x"], "name": names}, None
    repeated = names.take(random.integers(0, 300_000, ROWS))
    yield "2M strings, 300k of them distinct", {"x": sales["x"], "name": repeated}, None


def parquet(kloupe: Kloupe) -> None:
    path = kloupe.path("x.parquet")
    for name, columns, group_rows in tables():
        pq.write_table(pa.table(columns), path, row_group_size=group_rows)
        os.sync()  # or writing it back would slow whichever side goes first
        read = partial(pq.read_table, path)
        turns = [(kloupe.median_ms(f"t = load {path}", 5), median_ms(read, 5)) for _ in range(3)]
        ours, theirs = np.median(turns, 0)
        is_matrix = len(columns) == 1
        wanted = columns["x"].values if is_matrix else columns["x"]
        check(np.array_equal(kloupe.get("t" if is_matrix else "t.x").ravel(), wanted), name)
        versus(f"Parquet, {name}", ours, "pyarrow's read_table", theirs)
        if is_matrix:
            peak = kloupe.peak_mib(f"load {path}")
            row("its peak memory", f"{peak:.0f} MiB", f"the matrix {wanted.nbytes / 2**20:.0f} MiB")


BENCHMARKS = [parquet]
