"""Remakes points.h5, rings.csv, moves.dat and the tables of customers and members, with NumPy and h5py."""

from datetime import date, timedelta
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


def make_rings(random: np.random.Generator) -> None:
    """900 points: a blob within two rings."""
    radius = random.choice([0, 2, 4], 900, p=[0.15, 0.3, 0.55])
    angle = random.uniform(0, 2 * np.pi, 900)
    points = radius[:, None] * np.c_[np.cos(angle), np.sin(angle)] + random.normal(0, 0.15, (900, 2))
    np.savetxt(HERE / "rings.csv", points, "%.3f", ",", header="x,y", comments="")


def make_moves(random: np.random.Generator) -> None:
    """5,000 raw int32 moves of rock, paper, scissors, by a player who tends to take the next in turn."""
    steps = random.choice(3, 5000, p=[0.25, 0.55, 0.2])
    (np.cumsum(steps) % 3).astype("<i4").tofile(HERE / "moves.dat")


def make_customers(random: np.random.Generator) -> None:
    """240 made-up customers in 4 segments, with columns on very different scales."""
    segments = {
        "student": (22, 30, 400, 0.05),
        "family": (41, 48, 5200, 0.08),
        "retired": (69, 20, 1800, 0.03),
        "reseller": (38, 10, 7400, 0.24),
    }
    lines = ["name,segment,age,visits,spend,returns"]
    for number, segment in enumerate(random.choice(list(segments), 240), 1):
        age, visits, spend, returns = np.abs(random.normal(segments[segment], (4.5, 5, 600, 0.025)))
        lines.append(f"customer-{number},{segment},{age:.0f},{visits:.0f},{spend:.2f},{returns:.3f}")
    (HERE / "customers.csv").write_text("\n".join(lines) + "\n")


def make_members(random: np.random.Generator, name: str, numbers: range, today: date) -> None:
    """Made-up members in 3 segments, as a shop exports them: day-first dates, a plan, and empty cells."""
    segments = [  # days since joining, visits, spend, and the chances of each plan
        (90, 4, 60, (0.9, 0.1, 0)),
        (900, 38, 420, (0.1, 0.9, 0)),
        (1500, 14, 3800, (0, 0.1, 0.9)),
    ]
    lines = ["member,joined,plan,visits,spend"]
    for number in numbers:
        days, visits, spend, chances = segments[random.choice(3, p=[0.3, 0.5, 0.2])]
        joined = today - timedelta(abs(round(random.normal(days, 40 + days / 8))))
        plan = random.choice(["basic", "plus", "pro"], p=chances)
        counted = "" if random.random() < 0.03 else random.poisson(visits)
        lines.append(f"m{number},{joined:%d/%m/%Y},{plan},{counted},{spend * random.lognormal(0, 0.35):.2f}")
    (HERE / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    make_points(np.random.default_rng(1))
    make_rings(np.random.default_rng(6))
    make_moves(np.random.default_rng(2))
    make_customers(np.random.default_rng(3))
    make_members(np.random.default_rng(4), "members.csv", range(1, 401), date(2025, 5, 31))
    make_members(np.random.default_rng(5), "members_june.csv", range(401, 441), date(2025, 6, 30))
