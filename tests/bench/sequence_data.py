"""Made-up reads and event logs."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from harness import Array, Kloupe

READ_LENGTH, ACTIONS = 150, 12


def write_reads(path: Path, bases: int, coverage: int) -> None:
    """Writes FASTQ reads from both strands of a random genome, with one base in 200 wrong."""
    random = np.random.default_rng(0)
    genome = random.integers(0, 4, bases // coverage, np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(genome, READ_LENGTH)
    record = np.frombuffer(b"@read\n" + b"A" * READ_LENGTH + b"\n+\n" + b"I" * READ_LENGTH + b"\n", np.uint8)
    count, batch = bases // READ_LENGTH, 100_000
    with path.open("wb") as file:
        for first in range(0, count, batch):
            reads = windows[random.integers(0, len(windows), min(batch, count - first))]
            reads[::2] = 3 - reads[::2, ::-1]
            wrong = random.integers(0, reads.size, reads.size // 200)
            reads.flat[wrong] ^= random.integers(1, 4, len(wrong), np.uint8)
            records = np.tile(record, (len(reads), 1))
            records[:, 6 : 6 + READ_LENGTH] = np.frombuffer(b"ACGT", np.uint8)[reads]
            file.write(records.tobytes())


def put_log(kloupe: Kloupe, events: int, users: int) -> dict[str, Array]:
    """Binds the columns user, time and action of a shuffled log, with a year's times in milliseconds."""
    random = np.random.default_rng(0)
    columns: dict[str, Array] = {
        "user": random.integers(0, users, events),
        "time": 1_700_000_000_000 + random.integers(0, 365 * 86_400_000, events),
        "action": random.integers(0, ACTIONS, events, np.int32),
    }
    for name, column in columns.items():
        kloupe.put(name, column)
    return columns
