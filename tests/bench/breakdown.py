"""Holds kloupe's own timing breakdown against CUPTI's records of the same process."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from harness import Kloupe, check, row, verdict

COMMANDS = {
    "add": "a = generate floats n=1e8; add a a",
    "silhouette": "x = generate blobs n=2e5 d=128 k=12; r = kmeans x k=12 device=cpu; "
    "silhouette x r.labels metric=euclidean",
    "sweep": "x = generate blobs n=4e6 d=32 k=12; sweep x k=2..32 init=first iterations=20 tolerance=0",
}


def against_cupti(kloupe: Kloupe) -> None:
    source, tracer = Path(__file__).with_name("tracer.cu"), kloupe.path("tracer.so")
    subprocess.run(["nvcc", "-shared", "-Xcompiler=-fPIC", "-o", tracer, source, "-lcupti"], check=True)
    for name, commands in COMMANDS.items():
        done = subprocess.run(
            [kloupe.program, "--device", "gpu", "--format", "json", "-c", commands],
            env=os.environ | {"CUDA_INJECTION64_PATH": str(tracer)},
            check=True,
            capture_output=True,
            text=True,
        )
        *_, result, traced = map(json.loads, done.stdout.splitlines())
        check(traced.get("kernel_ms"), f"CUPTI saw no kernel. {done.stderr}")
        for phase, theirs in traced.items():
            ours = result["timing"][phase]
            target = f"10%: {verdict(abs(ours / theirs - 1) <= 0.1)}"
            row(
                f"{name}, {phase}",
                f"{ours:.4g} ms",
                f"CUPTI {theirs:.4g} ms",
                f"{ours / theirs - 1:+.1%}",
                target,
            )
