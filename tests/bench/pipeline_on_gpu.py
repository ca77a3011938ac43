"""From a file to a sweep, by way of scale and pca: a whole kloupe process against torch.

The peer runs warm in this process, so neither its imports nor its start of CUDA count. It works in float32,
fits each k for a fixed number of iterations, and scores nothing.
"""

from __future__ import annotations

import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from clustering_on_gpu import torch_fit
from harness import Kloupe, Result, alone, check, versus
from on_card import on_card, torch_ms
from preparing import DIMS, shape_text
from preparing_on_gpu import TALL, embeddings, principal_scores, torch_scale
from shapes import ITERATIONS

STEPS = "x = load $FILE", "z = scale x", f"p = pca z dims={DIMS}", "s = sweep p k=2..32"
CHECKED_K = 12

Fit = Callable[[torch.Tensor, int], object]


def peer_kmeans() -> tuple[str, Fit]:
    try:
        from flashlib import flash_kmeans
    except ImportError:
        return "torch", partial(torch_fit, cosine=False)

    def fit(x: torch.Tensor, k: int) -> object:
        return flash_kmeans(x, k, max_iters=ITERATIONS, tol=0, init_centroids=x[None, :k].clone())

    return "torch and FlashLib", fit


def peer_script(path: Path, fit: Fit) -> None:
    scores, _ = principal_scores(torch_scale(on_card(np.load(path))))
    for k in range(2, 33):
        fit(scores, k)


def run_process(kloupe: Kloupe, path: Path, *steps: str) -> tuple[float, list[Result]]:
    """Returns a new process's wall time in milliseconds, and each step's result."""
    command = [str(kloupe.program), "--format", "json", "--device", kloupe.device, "-D", f"FILE={path}"]
    start = time.perf_counter()
    done = subprocess.run([*command, "-c", "; ".join(steps)], capture_output=True, text=True)
    wall_ms = (time.perf_counter() - start) * 1e3
    if done.returncode:
        raise RuntimeError(f"{'; '.join(steps)}: {done.stderr or done.stdout}")
    return wall_ms, [json.loads(line) for line in done.stdout.splitlines()]


def check_script(kloupe: Kloupe, x: torch.Tensor, path: Path) -> None:
    """Checks the shares of the variance, and that one k's labels have its inertia among torch's scores."""
    saved = kloupe.path("labels.npy")
    _, results = run_process(
        kloupe, path, *STEPS, f"r = pick s k={CHECKED_K}", f"save r.labels {saved} overwrite=yes"
    )
    pca, sweep = results[2:4]
    scores, explained = principal_scores(torch_scale(x).double())
    check(np.allclose(pca["explained"], explained.cpu().numpy(), rtol=1e-4, atol=0), "the script's explained")
    labels = on_card(np.load(saved))
    clusters = (scores[labels == label] for label in range(CHECKED_K))
    inertia = sum((rows - rows.mean(0)).square().sum().item() for rows in clusters)
    check(abs(inertia / sweep["inertia"][sweep["k"].index(CHECKED_K)] - 1) < 1e-3, "the script's inertia")


def file_to_answer(kloupe: Kloupe) -> None:
    x, path = embeddings(kloupe, *TALL)
    check_script(kloupe, x, path)
    runs = sorted((run_process(kloupe, path, *STEPS) for _ in range(3)), key=lambda run: run[0])
    ours, results = runs[1]
    peer, fit = peer_kmeans()
    theirs = torch_ms(partial(peer_script, path, fit), 1)
    versus(f"whole process, load, scale, pca and sweep {shape_text(*TALL)}", ours, f"{peer}, warm", theirs)
    timings = [result["timing"] for result in results]
    for step, timing in zip(STEPS, timings, strict=True):
        alone(f"of that process, {step}", timing["total_ms"])
    alone("of those commands, waiting for CUDA to start", sum(timing["init_ms"] for timing in timings))
    alone("of that process, outside its commands", ours - sum(timing["total_ms"] for timing in timings))
