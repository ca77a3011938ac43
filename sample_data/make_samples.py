"""Remakes points.h5 and moves.dat beside this file. It needs NumPy and h5py."""

from pathlib import Path

import h5py
import numpy as np

HERE = Path(__file__).parent


def make_points(random: np.random.Generator) -> None:
    """3,000 rows of 8 columns around 6 centres, and the centre that each was drawn from."""
    centres = random.normal(0, 4, (6, 8))
    labels = random.integers(0, 6, 3000)
    points = centres[labels] + random.normal(size=(3000, 8))
    with h5py.File(HERE / "points.h5", "w") as file:
        file.create_dataset("points", data=points.astype(np.float32), track_times=False)
        file.create_dataset("labels", data=labels.astype(np.int32), track_times=False)


def make_moves(random: np.random.Generator) -> None:
    """5,000 raw int32 moves of rock, paper, scissors, by a player who tends to take the next in turn."""
    steps = random.choice(3, 5000, p=[0.25, 0.55, 0.2])
    (np.cumsum(steps) % 3).astype("<i4").tofile(HERE / "moves.dat")


if __name__ == "__main__":
    make_points(np.random.default_rng(1))
    make_moves(np.random.default_rng(2))
