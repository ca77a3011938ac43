"""From starting a process to its answer: kloupe against the Python script that a user would write."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from functools import partial

from harness import Kloupe, alone, median_ms, versus
from on_screen import Workbench
from workloads import blobs, integers

COUNT = {
    "cpu": ("NumPy", "import numpy as np; print(np.bincount(np.fromfile(path, np.int32)))"),
    "gpu": (
        "torch",
        "import numpy as np, torch\n"
        "print(torch.bincount(torch.from_numpy(np.fromfile(path, np.int32)).cuda()))",
    ),
}
# The peers' scripts fit k = 1..10, as `sweep` does by default. They print inertias, and score nothing.
SWEEP = {
    "cpu": (
        "scikit-learn",
        """import h5py; from sklearn.cluster import KMeans
x = h5py.File(path)['x'][:]
print([KMeans(k, random_state=0).fit(x).inertia_ for k in range(1, 11)])""",
    ),
    "gpu": (
        "FlashLib",
        """import h5py, torch; from flashlib import flash_kmeans
x = torch.from_numpy(h5py.File(path)['x'][:]).cuda()
for k in range(1, 11):
    labels, centroids, _ = flash_kmeans(x[None], k, tol=1e-4)
    print((x - centroids[0][labels[0].long()]).square().sum().item())""",
    ),
}


def process_ms(*command: object, runs: int = 3) -> float:
    """A process's median wall time, after one run that warms the page cache and Triton's kernel cache."""
    work = partial(subprocess.run, [str(word) for word in command], check=True, capture_output=True)
    work()
    return median_ms(work, runs)


def compare(kloupe: Kloupe, work: str, file: str, commands: str, peer: tuple[str, str]) -> None:
    path = kloupe.path(file)
    theirs = process_ms(sys.executable, "-c", f"path = {str(path)!r}\n{peer[1]}", runs=1)
    for device in ["cpu"] if kloupe.device == "cpu" else ["gpu", "auto"]:
        ours = process_ms(kloupe.program, "--device", device, "-D", f"FILE={path}", "-c", commands)
        versus(f"whole process, {work}, device={device}", ours, peer[0], theirs)


def whole_process(kloupe: Kloupe) -> None:
    import h5py  # imported here, so that the other GPU benchmarks run without h5py

    integers(kloupe, 1024).tofile(kloupe.path("m.dat"))
    compare(kloupe, "count 256 MiB", "m.dat", "m = load $FILE dtype=int32; count m", COUNT[kloupe.device])
    with h5py.File(kloupe.path("x.h5"), "w") as file:
        file["x"] = blobs(1_000_000, 32)
    compare(kloupe, "default sweep 1M x 32", "x.h5", "x = load $FILE; sweep x", SWEEP[kloupe.device])


def start_up(kloupe: Kloupe) -> None:
    alone("kloupe -c list", process_ms(kloupe.program, "-c", "list", runs=21))
    times = []
    for _ in range(7):
        start = time.perf_counter()
        screen = Workbench(kloupe, "")
        screen.read(b"kloupe>")
        times.append((time.perf_counter() - start) * 1e3)
        screen.close()
    alone("the first prompt", statistics.median(times))


BENCHMARKS = [whole_process, start_up]
