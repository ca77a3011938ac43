"""assign and profile on a GPU, against torch. Both start with the rows on the card."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from harness import Kloupe, check, row, versus
from on_card import on_card, torch_ms

ROWS, COLUMNS, GROUPS = 10_000_000, 32, 12


def torch_assign(
    x: torch.Tensor, mean: torch.Tensor, std: torch.Tensor, centroids: torch.Tensor
) -> torch.Tensor:
    """Returns the labels, from a float32 GEMM, having found the distances too."""
    z = (x - mean).div_(std)
    nearest = torch.addmm(centroids.square().sum(1), z, centroids.T, alpha=-2).min(1)
    nearest.values.add_(z.square().sum(1))
    return nearest.indices


def torch_profile(x: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the effects, and each group's row nearest its mean. It does not look for missing cells."""
    members = torch.zeros(len(x), GROUPS, device=x.device).scatter_(1, labels[:, None], 1)
    sums, sizes = members.T @ x, members.sum(0)[:, None]
    effects = (sums / sizes - (sums.sum(0) - sums) / (len(x) - sizes)) / x.std(0)
    distances = (x - (sums / sizes)[labels]).square_().sum(1)
    return effects, torch.where(members > 0, distances[:, None], torch.inf).argmin(0)


def moved(kloupe: Kloupe, command: str) -> None:
    timing = kloupe.run(command)["timing"]
    row(
        f"{command}: up, down",
        f"{timing['upload_bytes'] / 1e6:.1f} MB, {timing['download_bytes'] / 1e6:.1f} MB",
    )


def assign_and_profile(kloupe: Kloupe) -> None:
    kloupe.run(f"x = generate blobs n={ROWS} d={COLUMNS} k={GROUPS}")
    kloupe.run("z = scale x")
    kloupe.run(f"r = kmeans z k={GROUPS} iterations=10 refine=no")
    x, labels = on_card(kloupe.get("x")), on_card(kloupe.get("r.labels")).long()
    std, mean = torch.std_mean(x, 0)
    shape = f"10Mx{COLUMNS}, k={GROUPS}"

    ours = kloupe.times("q = assign x model=r")
    check(np.array_equal(kloupe.get("q.labels"), labels.cpu().numpy()), "assign")
    peer = partial(torch_assign, x, mean, std, on_card(kloupe.get("r.centroids")).float())
    versus(f"assign, with its scaling, {shape}", ours, "torch", torch_ms(peer))
    moved(kloupe, "assign x model=r")

    ours = kloupe.times("profile x by=r.labels")
    profile = kloupe.run("profile x by=r.labels")
    effects = torch_profile(x, labels)[0].cpu().numpy()
    check(np.allclose(profile["effect"], effects[profile["group"], profile["feature"]], 0, 1e-2), "profile")
    versus(f"profile, {shape}", ours, "torch", torch_ms(partial(torch_profile, x, labels)))
    moved(kloupe, "profile x by=r.labels")


BENCHMARKS = [assign_and_profile]
