"""Compares kloupe's own timing breakdown with CUPTI's records of the same process."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from harness import Kloupe, check, ms, row
from workloads import SWEEP

# CUPTI takes some milliseconds to set itself up, within the first span that kloupe times.
WARM_UP = "w = generate floats n=1000; add w w"
COMMANDS = {
    "add, 500M floats": "a = generate floats n=5e8; add a a",
    "sweep 10M x 32": f"x = generate blobs n=1e7 d=32 k=12; {SWEEP}",
    "sweep 100k x 32": f"x = generate blobs n=1e5 d=32 k=12; {SWEEP}",
}


def against_cupti(kloupe: Kloupe) -> None:
    source, tracer = Path(__file__).with_name("tracer.cu"), kloupe.path("tracer.so")
    subprocess.run(["nvcc", "-shared", "-Xcompiler=-fPIC", "-o", tracer, source, "-lcupti"], check=True)
    for name, commands in COMMANDS.items():
        done = subprocess.run(
            [kloupe.program, "--device", "gpu", "--format", "json", "-c", f"{WARM_UP}; {commands}"],
            env=os.environ | {"CUDA_INJECTION64_PATH": str(tracer)},
            check=True,
            capture_output=True,
            text=True,
        )
        *_, result, traced = map(json.loads, done.stdout.splitlines())
        check(traced.get("kernel_ms"), f"CUPTI saw no kernel. {done.stderr}")
        for phase, theirs in traced.items():
            ours = result["timing"][phase]
            row(f"{name}, `{phase}`", ms(ours), f"CUPTI {ms(theirs)}", f"{ours / theirs - 1:+.1%}")
