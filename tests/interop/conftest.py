"""Runs the program that KLOUPE names, in an empty folder."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROGRAM = str(Path(os.environ["KLOUPE"]).resolve())


class Kloupe:
    program = PROGRAM

    def results(self, commands, **options):
        done = subprocess.run(
            [PROGRAM, "--format", "json", "--device", "cpu", "-c", commands],
            capture_output=True,
            timeout=120,
            **options,
        )
        self.complaint = done.stderr.decode(errors="replace")
        assert (
            done.returncode in (0, 1)
            and "HDF5-DIAG" not in self.complaint
            and "Sanitizer" not in self.complaint
        ), self.complaint
        return [json.loads(line) for line in done.stdout.splitlines()]

    def __call__(self, commands, **options):
        results = self.results(commands, **options)
        assert "error" not in results[-1], results[-1]["error"]
        self.notes = " ".join(note for result in results for note in result["notes"])
        return results[-1]

    def refuses(self, commands, *words, **options):
        message = self.results(commands, **options)[-1].get("error", "it was not refused")
        assert all(word in message for word in words) and "\n" not in message, message

    def array(self, arguments):
        self(f"x = load {arguments}; save x got.npy overwrite=yes")
        return np.load("got.npy")

    def loads(self, arguments, wanted):
        np.testing.assert_array_equal(self.array(arguments), wanted, strict=True)


@pytest.fixture
def kloupe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Kloupe()
