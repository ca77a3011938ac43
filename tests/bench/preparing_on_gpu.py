"""Scaling, describing, expressions and PCA on a GPU, against torch. Both start with the data on the card."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import Kloupe, check, versus
from on_card import on_card, torch_ms
from preparing import DIMS, PCA, check_pca, checked_rows, embedding_model, rows_of, shape_text

TALL = 1_000_000, 384
WIDE = 100_000, 2000
GROUPS = 12


def embeddings(kloupe: Kloupe, rows: int, columns: int) -> tuple[torch.Tensor, Path]:
    """Returns float32 rows on the card, and a file of them that is written once a run."""
    path = kloupe.path(f"embeddings-{rows}x{columns}.npy")
    if path.exists():
        return on_card(np.load(path)), path
    model = embedding_model(rows, columns)
    torch.manual_seed(1)
    x = on_card(model.centres)[on_card(model.topics)]
    x = torch.nn.functional.normalize((x + torch.randn_like(x)) @ on_card(model.mixing))
    np.save(path, x.cpu().numpy())
    return x, path


def torch_scale(x: torch.Tensor) -> torch.Tensor:
    std, mean = torch.std_mean(x, 0)
    return (x - mean).div_(std)


def torch_calc(x: torch.Tensor) -> torch.Tensor:
    return x.abs().log1p_()


def torch_describe(x: torch.Tensor) -> torch.Tensor:
    """Each column's min, max, std and mean, as [4, columns]. It does not look for missing cells."""
    return torch.stack([*torch.aminmax(x, dim=0), *torch.std_mean(x, 0)])


def torch_describe_groups(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.cat([torch_describe(x[labels == group]) for group in range(GROUPS)], 1)


def principal_scores(centred: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the leading components' scores and shares of the variance, from the Gram matrix."""
    variances, axes = torch.linalg.eigh(centred.T @ centred)
    return centred @ axes[:, -DIMS:].flip(1), variances[-DIMS:].flip(0) / variances.sum()


def torch_pca(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return principal_scores(x - x.mean(0).double())


def compare_elements(
    kloupe: Kloupe, command: str, x: torch.Tensor, peer: Callable[[torch.Tensor], torch.Tensor]
) -> None:
    rows = checked_rows(len(x))
    kloupe.run(f"y = {command}")
    check(
        np.allclose(rows_of(kloupe, "y", rows), peer(x)[on_card(rows)].cpu().numpy(), rtol=1e-4, atol=1e-4),
        command,
    )
    versus(
        f"{command}, {shape_text(*x.shape)}",
        kloupe.times(f"y = {command}"),
        "torch",
        torch_ms(partial(peer, x)),
    )
    kloupe.run("drop y")


def compare_description(kloupe: Kloupe, work: str, command: str, peer: Callable[[], torch.Tensor]) -> None:
    found = kloupe.run(command)
    ours = np.array([found[field] for field in ("min", "max", "std", "mean")])
    check(np.allclose(ours, peer().cpu().numpy(), rtol=1e-4, atol=1e-6), command)
    versus(work, kloupe.times(command), "torch", torch_ms(peer))


def compare_pca(kloupe: Kloupe, x: torch.Tensor) -> None:
    rows = checked_rows(len(x))
    scores, explained = torch_pca(x)
    check_pca(kloupe, rows, scores[on_card(rows)].cpu().numpy(), explained.cpu().numpy(), 1e-5)
    versus(
        f"pca dims={DIMS}, {shape_text(*x.shape)}",
        kloupe.times(PCA, 3),
        "torch in float64",
        torch_ms(partial(torch_pca, x), 3),
    )


def prepare(kloupe: Kloupe) -> None:
    x, path = embeddings(kloupe, *TALL)
    labels = np.random.default_rng(2).integers(0, GROUPS, len(x), dtype=np.int32)
    kloupe.run(f"x = load {path}")
    kloupe.put("l", labels)
    compare_elements(kloupe, "scale x", x, torch_scale)
    compare_elements(kloupe, 'calc "log1p(abs(x))"', x, torch_calc)
    compare_description(kloupe, f"describe x, {shape_text(*TALL)}", "describe x", partial(torch_describe, x))
    by_group = partial(torch_describe_groups, x, on_card(labels))
    compare_description(
        kloupe, f"describe x by {GROUPS} groups, {shape_text(*TALL)}", "describe x by=l", by_group
    )
    compare_pca(kloupe, x)

    x, path = embeddings(kloupe, *WIDE)
    kloupe.run(f"x = load {path}")
    compare_pca(kloupe, x)
    path.unlink()
