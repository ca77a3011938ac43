"""What the workbench's live drawing costs a job, and how soon Ctrl-C stops one."""

from __future__ import annotations

import csv
import os
import pty
import select
import statistics
import termios
import time

from harness import Kloupe, alone, row


class Workbench:
    """kloupe on a terminal of 160x48."""

    def __init__(self, kloupe: Kloupe, commands: str) -> None:
        self.process, self.terminal = pty.fork()
        if self.process == 0:
            termios.tcsetwinsize(0, (48, 160))
            os.environ.update(TERM="tmux-256color", XDG_STATE_HOME=kloupe.folder.name)
            os.execv(kloupe.program, [str(kloupe.program), "--device", kloupe.device, "-i", "-c", commands])

    def read(self, until: bytes | None, seconds: float = 120) -> None:
        seen, end = b"", time.monotonic() + seconds
        while (until is None or until not in seen) and time.monotonic() < end:
            if select.select([self.terminal], [], [], 0.01)[0]:
                seen += os.read(self.terminal, 1 << 16)

    def close(self) -> None:
        os.close(self.terminal)
        os.waitpid(self.process, 0)


def workbench(kloupe: Kloupe) -> None:
    data = f"x = generate blobs n={'2e5' if kloupe.device == 'cpu' else '1e7'} d=32 k=12; kmeans x k=2"
    sweep = "sweep x k=2..32 init=first iterations=20 tolerance=0 check=no"
    for command in data.split("; "):
        kloupe.run(command)
    ratios = []
    for _ in range(7):
        screen = Workbench(kloupe, f"{data}; {sweep}; timing out={kloupe.path('t.csv')} overwrite=yes")
        screen.read(b"saved")
        screen.close()
        with kloupe.path("t.csv").open() as file:
            ratios.append(float(next(csv.DictReader(file))["total_ms"]) / kloupe.median_ms(sweep, runs=1))
    row("a sweep in the workbench, over one in a script", f"{statistics.median(ratios) - 1:+.1%}")

    delays = []
    for command in (
        "sweep x",
        "silhouette x ans.labels metric=euclidean",
        "count ans.labels strategy=per-value-naive",
    ):
        screen = Workbench(kloupe, f"{data}; list; bench runs=9999 {command}")
        screen.read(b"where")
        screen.read(None, 0.7)
        start = time.perf_counter()
        os.write(screen.terminal, b"\x03")
        screen.read(b"cancelled", 5)
        delays.append((time.perf_counter() - start) * 1e3)
        screen.close()
    alone("Ctrl-C to the screen, worst of three commands", max(delays))
