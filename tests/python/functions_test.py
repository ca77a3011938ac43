"""The commands as functions: their options, errors, notes, threads and signals."""

import inspect
import multiprocessing
import os
import pickle
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kloupe
import nbclient
import nbformat
import numpy as np
import pytest
from kloupe import _stub

ROOT = Path(__file__).resolve().parents[2]
ENDLESS = """kloupe.silhouette(
    kloupe.generate_blobs(n=2e6), kloupe.generate_moves(n=2e6), metric="euclidean", device="cpu")"""


def test_the_stub_is_current_and_has_every_functions_signature():
    assert (ROOT / "app/python/kloupe/_commands.pyi").read_text() == _stub.stub() + "\n"
    namespace = {}
    exec(_stub.stub().replace("from ._values", "from kloupe._values"), namespace)
    stubs = {name: each for name, each in namespace.items() if inspect.isfunction(each)}
    assert len(stubs) > 50
    for name, stub in stubs.items():
        wanted, got = (inspect.signature(each).parameters.values() for each in (stub, getattr(kloupe, name)))
        assert [(each.name, each.kind) for each in got] == [(each.name, each.kind) for each in wanted]
    assert inspect.signature(kloupe.sweep).parameters["tolerance"].default == 1e-4
    assert "The numbers of clusters to try" in kloupe.sweep.__doc__


def test_options_take_pythons_own_types(blobs):
    assert kloupe.sweep(blobs, k=range(2, 11)).best_k == 3
    assert kloupe.sweep(blobs, k=range(3, 8, 2), check=False).k.tolist() == [3, 5, 7]
    assert kloupe.sweep(blobs, k=np.array([4, 3]), refine=np.False_, seed=None).k.tolist() == [3, 4]
    assert kloupe.generate_integers(shape=(2, 5), range=range(4)).shape == (2, 5)
    assert kloupe.histogram([0.5, 1.5], bins=2, range=(-1e-3, 2)).count.tolist() == [1, 1]
    assert kloupe.kmeans(blobs, k=3, init=blobs[::200]).size.tolist() == [200] * 3
    assert kloupe.add([1, 2], 3)[:].tolist() == [4, 5]
    table = kloupe.table(**{"a, b": [1, 2, 3], "c": ["x", None, "y"]})
    assert list(kloupe.select(table, columns=["a, b"])) == ["a, b"]
    assert len(kloupe.select(table, if_="`a, b` > least", least=1)) == 2
    assert kloupe.derive(table, twice="2 * `a, b`", given=[7, 8, 9]).given.tolist() == [7, 8, 9]
    assert kloupe.calc("x * y", x=[1, 2], y=3)[:].tolist() == [3, 6]
    assert kloupe.predict(kloupe.transitions(list("abaab"), order=2), after=["b", "a"]).state[0] == "a"
    assert len(kloupe.bench("count", [1, 2], runs=1, threads=range(1, 3)).variant) == 2
    assert kloupe.run("count top=1", [5, 6, 6]).value.tolist() == [6]


def test_errors_are_exceptions_and_notes_are_warnings(blobs):
    with pytest.raises(ValueError, match="distinct rows"):
        kloupe.kmeans(blobs, k=601)
    with pytest.raises(OSError, match="absent.csv"):
        kloupe.load(Path("absent.csv"))
    with pytest.raises(MemoryError):
        kloupe.generate_floats(n=1e15)
    with pytest.raises(TypeError, match="no option 'n_clusters'"):
        kloupe.kmeans(blobs, n_clusters=3)
    with pytest.raises(TypeError, match="no option 'sampel'"):
        kloupe.select(blobs, sampel=3)
    with pytest.raises(TypeError, match="takes one text"):
        kloupe.similarity(blobs, query=["a", "b"])
    with pytest.raises(AttributeError, match="best"):
        _ = kloupe.count([1]).best
    with pytest.warns(kloupe.Note, match="nothing was seen to follow 3") as caught:
        assert kloupe.transitions([1, 2, 3]).notes == (str(caught[0].message),)
    assert caught[0].filename == __file__


def test_named_values_are_saved_and_restored(blobs):
    kloupe.workspace["fit"] = kloupe.kmeans(kloupe.scale(blobs), k=3)
    kloupe.save("all", Path("all.h5"))
    labels = kloupe.workspace.pop("fit").labels
    assert "fit" not in kloupe.workspace
    kloupe.restore("all.h5")
    assert list(kloupe.workspace) == ["fit"]
    np.testing.assert_array_equal(kloupe.assign(blobs, model=kloupe.workspace["fit"]).labels, labels)
    kloupe.workspace.clear()


def test_a_fit_pickles_with_its_steps(blobs):
    kloupe.workspace["value"] = [7]
    fit = kloupe.kmeans(kloupe.pca(kloupe.scale(blobs)), k=3)
    copy = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(kloupe.assign(blobs, model=copy).labels, fit.labels)
    assert int(kloupe.workspace.pop("value")) == 7 and not kloupe.workspace


def test_a_report_needs_the_journal():
    with pytest.raises(ValueError, match="journal=yes"):
        kloupe.report(out="r.html")
    kloupe.set(journal=True)
    kloupe.count(["first", "first"])
    kloupe.set(journal=False)
    kloupe.count(["second"])
    kloupe.report(out="r.html")
    assert "first" in Path("r.html").read_text() and "second" not in Path("r.html").read_text()


def best_k(seed):
    return kloupe.sweep(
        kloupe.generate_blobs(n=20000, k=3 + seed, seed=seed), k=range(2, 8), device="cpu"
    ).best_k


def test_it_works_in_threads_and_after_a_fork():
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(best_k, range(3))) == [3, 4, 5]
    assert best_k(0) == 3
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(best_k, range(3)).get(60) == [3, 4, 5]


def test_results_pickle_and_a_process_forks_while_other_threads_read_fields():
    script = """
import kloupe, multiprocessing, pickle, threading
def read():
    return kloupe.count([1, 1]).total
def keep_reading():
    while True:
        read()
read()
threading.Thread(target=keep_reading, daemon=True).start()
for _ in range(20):
    assert pickle.loads(pickle.dumps(kloupe.count([1, 1]))).total == 2
    child = multiprocessing.get_context("fork").Process(target=read)
    child.start()
    child.join()
    assert child.exitcode == 0
"""
    subprocess.run([sys.executable, "-c", script], timeout=120, check=True)


def test_another_thread_runs_meanwhile_and_ctrl_c_cancels():
    """The timer's thread needs the GIL to send the signal."""
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        eval(ENDLESS)
    assert kloupe.count([1, 1]).total == 2


def test_a_process_ends_by_its_own_handler_or_with_a_daemon_at_work():
    start = "import kloupe, signal, sys, threading, time\n"
    alarmed = f"signal.signal(signal.SIGALRM, lambda *_: sys.exit(7)); signal.alarm(1); {ENDLESS}"
    left = f"threading.Thread(target=lambda: {ENDLESS}, daemon=True).start(); time.sleep(0.5)"
    for script, status in (alarmed, 7), (left, 0):
        assert subprocess.run([sys.executable, "-c", start + script], timeout=60).returncode == status


def test_long_work_shows_progress_on_a_terminal():
    reader, terminal = pty.openpty()
    child = subprocess.Popen([sys.executable, "-c", f"import kloupe; {ENDLESS}"], stderr=terminal)
    os.close(terminal)
    shown, deadline = b"", time.monotonic() + 60
    try:
        while not (b"silhouette [" in shown and b"will take about" in shown):
            assert time.monotonic() < deadline, shown
            shown += os.read(reader, 1000)
    finally:
        child.kill()
        child.wait()
        os.close(reader)


def test_the_example_notebook_shows_tables_plots_and_timings():
    notebook = nbformat.read(ROOT / "sample_data/tour.ipynb", 4)
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [
        output.get("data", {}).get("text/html", "")
        for cell in notebook.cells
        for output in cell.get("outputs", ())
    ]
    assert any(all(part in page for part in ("<table>", "<svg", "best_k", " ms on ")) for page in shown)


def test_text_stays_text_in_html():
    page = kloupe.count(["<script>", "<script>", "a&b"])._repr_html_()
    assert "&#60;script&#62;" in page and "<script>" not in page
    assert "<svg" in kloupe.plot([1.5, 2, 4])._repr_html_()
    timing = kloupe.count([1]).timing
    assert "total_ms" in repr(timing) and "<svg" in timing._repr_html_()
    assert "Count how often" in repr(kloupe.help("count"))
