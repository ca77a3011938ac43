"""Measures kloupe and its peers in one run, and prints a Markdown table for each device."""

from __future__ import annotations

import argparse
import importlib
import platform
from importlib import metadata
from pathlib import Path

from harness import COLUMNS, Kloupe, row

PEERS = {
    "cpu": (
        "numpy",
        "scipy",
        "scikit-learn",
        "scikit-learn-intelex",
        "faiss-cpu",
        "fast-hdbscan",
        "gensim",
        "pandas",
        "polars",
        "pyarrow",
        "h5py",
    ),
    "gpu": ("torch", "flashlib"),
}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next(
        (line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine()
    )


def measure(program: Path, device: str, only: list[str]) -> None:
    kloupe = Kloupe(program, device)
    devices = kloupe.run("devices")
    hardware = f"{processor()}, {devices['detail'][0]}" + (
        f"; {devices['model'][1]}" if device == "gpu" else ""
    )
    installed = {package.name.replace("_", "-"): package.version for package in metadata.distributions()}
    peers = ", ".join(f"{name} {installed[name]}" for name in PEERS[device] if name in installed)
    print(f"\n{device.upper()}: {hardware}. Peers: {peers}.\n")
    row(*COLUMNS)
    row(*["---"] * len(COLUMNS))
    for benchmark in importlib.import_module(f"on_{device}").BENCHMARKS:
        if not only or benchmark.__name__ in only:
            benchmark(kloupe)
            kloupe.run("drop all")
    kloupe.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("device", choices=list(PEERS))
    parser.add_argument("only", nargs="*", help="the benchmarks to run, by name; all by default")
    options = parser.parse_args()
    measure(options.program.resolve(), options.device, options.only)


if __name__ == "__main__":
    main()
