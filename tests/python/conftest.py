"""The tests import the kloupe that PYTHONPATH leads to, and run in an empty folder."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def blobs():
    random = np.random.default_rng(0)
    return random.normal(size=(600, 3)) + 15 * np.repeat(np.eye(3), 200, 0)
