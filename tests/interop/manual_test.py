"""Runs the examples in the manual and the README, and checks the claims of kloupe-equivalents(7).

The line before each .EX is `.\\" example: KIND`, where KIND is sh, kloupe, python, octave or output. A page's
examples run in order, in one folder, and each language keeps its values. An output block is what the
example before it prints: spacing is free, ... stands for anything, and in `output times` so do the numbers.

KLOUPE_MPI names kloupe-mpi, and KLOUPE_MEX the folder of the MEX functions."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import PROGRAM
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).resolve().parents[2]
MPI_PROGRAM = os.getenv("KLOUPE_MPI") and Path(os.environ["KLOUPE_MPI"]).resolve()
MEX_FOLDER = os.getenv("KLOUPE_MEX") and Path(os.environ["KLOUPE_MEX"]).resolve()
OCTAVE = shutil.which("octave-cli")
KINDS = ("sh", "kloupe", "python", "octave", "output", "output times")
ESCAPES = {"-": "-", "e": "\\", "&": "", "(aq": "'", "(dq": '"', "(ti": "~", "(ha": "^", "(ga": "`"}
END = "end_of_example"
MPIRUN = re.compile(r"^mpirun (?:.*\\\n)*.*", re.MULTILINE)
SHELL_START = """mpirun() {
    ASAN_OPTIONS=detect_leaks=0 command mpirun --allow-run-as-root --oversubscribe "$@" # Open MPI leaks
}
"""
# Octave's silhouette always draws, and there may be nothing to draw with.
NO_GRAPHICS = "".join(
    f"function out = {name}(varargin), out = 0; end\n"
    for name in ("figure", "barh", "xlabel", "ylabel", "ylim", "axis", "gca", "set")
)


def examples(page, only=None):
    """Yields each block's place, kind and text; with `only`, just that kind's and their output."""
    text = (ROOT / "man" / page).read_text()
    blocks = list(re.finditer(r'^(?:\.\\" example: ([^\n]*)\n)?\.EX\n(.*?)^\.EE$', text, re.M | re.S))
    assert len(blocks) == len(re.findall(r"^\.EX", text, re.M)) > 0
    for block in blocks:
        place, kind = f"{page}:{len(text[: block.start()].splitlines()) + 1}", block[1]
        assert kind in KINDS or (only and kind), f"{place}: mark this example as one of {KINDS}"
        if not kind.startswith("output"):
            wanted = only in (None, kind)
        if wanted:
            body = re.sub(r"^\..*\n", "", block[2], flags=re.M)
            yield place, kind, re.sub(r"\\(\(..|.)", lambda escape: ESCAPES[escape[1]], body)


def matches(shown, printed, times=False):
    def plain(text):
        return " ".join((re.sub(r"\d[\d.,e+-]*", "0", text) if times else text).split())

    return re.fullmatch(".*".join(re.escape(plain(part)) for part in shown.split("...")), plain(printed))


class Session:
    """One reader's shell, kloupe, Python and Octave. Each method runs an example and gives what it printed.

    It starts in `top`, which has the programs in build/, and a copy of the samples where `samples` says."""

    def __init__(self, top, samples=None, octave_start=""):
        self.top, self.folder, self.octave_start = top, top, octave_start
        self.processes, self.names, self.left_out = {}, {}, set()
        (top / "build").mkdir()
        (top / "build/kloupe").symlink_to(PROGRAM)
        if MPI_PROGRAM:
            (top / "build/kloupe-mpi").symlink_to(MPI_PROGRAM)
        if samples:
            shutil.copytree(ROOT / "sample_data", top / samples, dirs_exist_ok=True)
        path = f"{top}/build:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "SLURM_CPUS_PER_TASK": "1"}

    def close(self):
        for process in self.processes.values():
            process.communicate()

    def run(self, blocks):
        for place, kind, text in blocks:
            try:
                if not kind.startswith("output"):
                    printed = None
                    printed = getattr(self, kind)(text)
                elif printed is not None:
                    assert matches(text, printed, kind == "output times"), f"it printed:\n{printed}"
            except pytest.skip.Exception as reason:
                self.left_out.add(str(reason))
            except Exception as error:
                error.add_note(f"in the example at {place}")
                raise

    def skip_if_incomplete(self):
        if self.left_out:
            pytest.skip("the other examples ran, but " + ", and ".join(sorted(self.left_out)))

    def sh(self, text):
        if "#SBATCH" in text:
            text = text.replace("mpirun ", "mpirun -n 2 ").replace("--device gpu", "--device cpu")
        if not MPI_PROGRAM and MPIRUN.search(text):
            self.left_out.add("kloupe-mpi was not built")
            text = MPIRUN.sub("", text)
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", f'{SHELL_START}{text}\npwd > "$0"', self.top / "folder"],
            cwd=self.folder,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, done.stderr
        self.folder = Path((self.top / "folder").read_text().strip())
        return done.stdout

    def converse(self, command, text, errors):
        """Sends text to the command's one process, and reads up to the line that has END."""
        if command[0] not in self.processes:
            self.processes[command[0]] = subprocess.Popen(
                ["timeout", "200", *command],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        process, printed = self.processes[command[0]], ""
        print(text, file=process.stdin, flush=True)
        for line in process.stdout:
            if END in line:
                return printed
            printed += line
        assert "\nquit\n" in text, f"it ended early:\n{printed}"
        assert process.wait() in (0, 1), printed
        return printed

    def kloupe(self, text):
        # END is no command, so its error marks the end and stays out of the history.
        command = [PROGRAM, "--device", "cpu", "--keep-going", "-f", "-"]
        printed = self.converse(command, f"{text}\n{END}", subprocess.STDOUT)
        assert not re.search(r"^stdin:\d+:|Sanitizer", printed, re.M), printed
        return printed

    def python(self, text):
        with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(text, self.names)
        return printed.getvalue()

    def octave(self, text):
        if not OCTAVE:
            pytest.skip("there is no octave-cli")
        script = self.top / f"example_{len(list(self.top.glob('*.m')))}.m"  # Octave remembers a file's text
        script.write_text(f"1;\n{self.octave_start}{text}\n")
        self.octave_start = ""
        printed = self.converse(
            [OCTAVE, "--quiet", "--norc", "--no-history"],
            f"try, source('{script}'); catch failure, disp(['FAILED: ' failure.message]); end; "
            f"disp('{END}'); fflush(stdout);",
            subprocess.DEVNULL,
        )
        assert "FAILED: " not in printed, printed
        return printed

    def value(self, name):
        """One of kloupe's arrays, or a result with its fields as attributes."""
        self.kloupe(f"save {name} value.json overwrite=yes")
        value = json.loads((self.folder / "value.json").read_text())
        return SimpleNamespace(**value) if isinstance(value, dict) else np.array(value, float)

    def octave_value(self, expression):
        return np.array(json.loads(self.octave(f"disp(jsonencode(double({expression})))")), float)


@pytest.mark.parametrize("name, samples", [("kloupe.1", "."), ("kloupe-tutorial.7", None)])
def test_page(name, samples, tmp_path):
    with contextlib.closing(Session(tmp_path, samples)) as session:
        session.run(examples(name))
    session.skip_if_incomplete()


def test_mex_page(tmp_path):
    if not MEX_FOLDER or not (ROOT / "man/kloupe-mex.7").exists():
        pytest.skip("the MEX functions were not built")
    with contextlib.closing(Session(tmp_path, ".", f"addpath('{MEX_FOLDER}');\n")) as session:
        session.run(examples("kloupe-mex.7", only="octave"))
    session.skip_if_incomplete()


def test_python_page(tmp_path, monkeypatch):
    package = Path(PROGRAM).with_name("python")
    if not package.exists():
        pytest.skip("the library was not built")
    monkeypatch.syspath_prepend(package)
    session = Session(tmp_path, "sample_data")
    session.run(examples("kloupe-python.7"))
    (example,) = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    assert session.python(example) == "6\n"


def test_readme(tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    blocks = [text for text in blocks if not re.match(r"\./run|[^#\n]*\binstall\b", text)]
    assert blocks
    session = Session(tmp_path, "sample_data")
    session.run(("README.md", "sh", text) for text in blocks)
    session.skip_if_incomplete()


def test_shown_output_must_be_the_real_output():
    assert matches("...\nk  4\n", "note\nk 4\n") and matches("took 1.5 ms", "took 20 ms", times=True)
    assert not matches("k 4", "k 45") and not matches("k 4", "k 4\nnote")


# What kloupe-equivalents(7) says.


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """The session that the page's examples leave."""
    with contextlib.closing(Session(tmp_path_factory.mktemp("equivalents"), None, NO_GRAPHICS)) as session:
        session.run(examples("kloupe-equivalents.7"))
        yield session


@pytest.fixture
def peer(page):
    return SimpleNamespace(**page.names)


def near(got, wanted, tolerance=1e-6):
    assert_allclose(np.squeeze(got), np.squeeze(wanted), rtol=0, atol=tolerance)


def put(**arrays):
    """Writes arrays, and gives the commands that load them."""
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return "".join(f"load {name}.npy; " for name in arrays)


def test_matlab_agrees(page):
    idx = page.octave_value("idx")
    fit = page.value("r")
    assert_array_equal(np.add(fit.labels, 1), idx)
    near(fit.inertia, page.octave_value("sum(sumd)"))
    near(fit.centroids, page.octave_value("C"))
    near(page.value("sil.values"), page.octave_value("s"))
    assert_array_equal(page.value("n.count"), page.octave_value("counts"))
    assert_array_equal(page.value("p.count"), page.octave_value("pairs"))


def test_matlab_conventions(page, kloupe):
    octave = page.octave_value
    rows = put(x=[0.0, 1, 2, 9], lone=[1, 1, 1, 2], gap=[0, 1, np.nan, 9])
    near(
        kloupe(rows + "s = silhouette x lone; show s.values")["values"],
        octave("silhouette([0 0; 1 0; 2 0; 9 0], [1; 1; 1; 2])"),
    )
    assert octave("isnan(kmeans([0; 1; NaN; 9], 2, 'Start', [0; 9]))").tolist() == [0, 0, 1, 0]
    kloupe.refuses(rows + "kmeans gap k=2", "missing=skip")
    assert kloupe(rows + "r = kmeans gap k=2 init=first missing=skip; show r.labels")["values"][2] == -1
    assert octave("isnan(zscore([0; 1; NaN; 9]))").all()
    assert [z is None for z in np.ravel(kloupe(rows + "scale gap; show ans")["values"])] == [0, 0, 1, 0]
    assert octave("histc([0 1 2 9], [0 4.5 9])").tolist() == [3, 0, 1]
    assert kloupe(rows + "histogram x bins=2")["count"] == [3, 1]

    skewed = "kmeans([0; 1; 5; 100], 2, 'Start', [0; 100], 'Distance', 'cityblock')"
    assert octave(f"nthargout(2, @() {skewed})").tolist() == [1, 100]
    near(kloupe(put(x=[0.0, 1, 5, 100]) + "kmeans x k=2 init=first metric=cityblock")["centroids"], [2, 100])

    assert octave("[int8(127) + int8(1), int8(127) / int8(2)]").tolist() == [127, 64]
    kloupe.refuses(put(a=np.int8([127])) + "add a 1", "overflows")
    assert kloupe(put(a=np.int8([127]), b=np.int8([2])) + "divide a b; show ans")["values"] == [63.5]

    page.octave("file = fopen('m.dat', 'w'); fwrite(file, [1 2 3; 4 5 6], 'int32'); fclose(file);")
    kloupe.loads(f"{page.folder}/m.dat dtype=int32 shape=2x3 layout=f", np.int32([[1, 2, 3], [4, 5, 6]]))


def test_numpy_agrees(page, peer):
    near(page.value("summary.std"), peer.std)
    page.kloupe("save z z.npy")
    near(np.load(page.folder / "z.npy"), peer.Z, 1e-12)
    for name, wanted in {
        "h.count": peer.heights,
        "h.edges": peer.edges,
        "counts.value": peer.values,
        "counts.count": peer.counts,
    }.items():
        assert_array_equal(page.value(name), wanted)


def test_numpy_conventions(kloupe):
    x = np.array([0, 3, 3, 7])
    assert kloupe(put(x=x) + "select x rows=0..2; show ans")["values"] == x[0:3].tolist()
    assert kloupe("load x.npy; count x range=0..7")["count"] == np.bincount(x).tolist()
    assert (len(kloupe("load x.npy; histogram x")["count"]), len(np.histogram(x)[0])) == (20, 10)

    tenths = np.float32([0, 0.7, 1])
    counts = kloupe(put(x=tenths) + "histogram x bins=10")["count"]
    assert counts == np.histogram(np.float64(tenths))[0].tolist() != np.histogram(tenths)[0].tolist()

    gap = np.array([1, np.nan, 4])
    assert kloupe(put(x=gap) + "describe x")["mean"] == [np.nanmean(gap)]
    assert kloupe("load x.npy; count x")["missing"] == kloupe("load x.npy; histogram x")["missing"] == 1
    assert np.isnan(np.unique(gap)[-1])
    with pytest.raises(ValueError):
        np.histogram(gap)

    a, b = np.int8([127]), np.uint8([1])
    assert a + 1 == -128 and kloupe(put(a=a, b=b) + "add a b")["dtype"] == (a + b).dtype
    kloupe.refuses("load a.npy; add a 1", "overflows")
    kloupe.refuses(put(a=np.ones((2, 3)), b=np.ones(3)) + "add a b", "2x3")


def test_pandas_agrees(page, peer):
    assert_array_equal(page.value("busy.spend"), peer.busy.spend)
    assert_array_equal(page.value("plans").count, peer.plans)
    page.kloupe("save wide wide.csv")
    wide = peer.pd.read_csv(page.folder / "wide.csv")
    assert wide.columns[2] == "plan=basic" and peer.wide.columns[-3] == "plan_basic"
    assert_array_equal(wide.iloc[:, 2:5], peer.wide.iloc[:, -3:])
    follows = page.value("follows")
    assert peer.follows.shape == (2, 3)
    square = peer.follows.reindex(index=follows.states, columns=follows.states, fill_value=0)
    assert_array_equal(follows.count, square)


def test_pandas_conventions(page, peer, kloupe):
    page.kloupe('others = select m if="visits != 30"')
    lost = (peer.m.visits != 30).sum() - len(page.value("others.spend"))
    assert lost == peer.m.visits.isna().sum() > 0

    days = ["02/01/1970", "13/01/1970"]
    Path("d.csv").write_text("day,n\n" + "".join(f"{day},1\n" for day in days))
    assert kloupe("load d.csv; t = derive d n=date(day); show t.n")["values"] == [1, 12]
    with pytest.raises(ValueError):
        peer.pd.to_datetime(days)


def test_scikit_learn_agrees(page, peer):
    fit, scores, match = page.value("fit"), page.value("scores"), page.value("match")
    assert_array_equal(fit.labels, peer.fit.labels_)
    assert_array_equal(page.value("guess.labels"), peer.guess)
    near(fit.centroids, peer.fit.cluster_centers_)
    near(page.value("s.values"), peer.metrics.silhouette_samples(peer.Z, peer.fit.labels_))
    near([scores.calinski_harabasz, scores.davies_bouldin], [peer.ch, peer.db])
    near([match.adjusted_rand, match.normalized_mutual_information], [peer.ari, peer.nmi])
    assert peer.metrics.adjusted_rand_score(page.value("dense.labels"), peer.dense.labels_) > 0.98
    assert_array_equal(page.value("nearby.index"), peer.nearby)
    near(page.value("nearby.distance"), peer.apart)
    page.kloupe("save flat flat.npy")
    flat = np.load(page.folder / "flat.npy")
    near(flat * np.sign(flat[0] * peer.flat[0]), peer.flat)


def test_scikit_learn_silhouette_conventions(peer, kloupe):
    score, like = peer.metrics.silhouette_score, " metric=euclidean singleton=0"
    labels = np.append(-1, peer.fit.labels_[1:])
    script = put(z=peer.Z, labels=labels) + "silhouette z labels"
    near(kloupe(script + like)["silhouette"], score(peer.Z, labels))
    near(kloupe(script + like + " ignore=-1")["silhouette"], score(peer.Z[1:], labels[1:]))
    near(kloupe(script)["silhouette"], score(peer.Z, labels, metric="sqeuclidean") + 1 / len(labels))
    assert kloupe(script)["silhouette"] > score(peer.Z, labels)

    assert kloupe(put(labels=labels * 0) + "load z.npy; silhouette z labels")["silhouette"] is None
    with pytest.raises(ValueError):
        score(peer.Z, labels * 0)

    far = put(z=peer.Z + 1e9, labels=peer.fit.labels_)
    near(kloupe(far + "silhouette z labels" + like)["silhouette"], peer.score)
    assert abs(score(peer.Z + 1e9, peer.fit.labels_) - peer.score) > 0.01


def test_scikit_learn_kmeans_conventions(peer, kloupe):
    means = peer.cluster.KMeans
    x = np.random.default_rng(0).normal(0, 50, (1000, 2))
    steps = set()
    for option, tolerance in (("", {}), ("tolerance=1e-2", {"tol": 1e-2})):
        ours = kloupe(put(x=x) + f"kmeans x k=8 init=first {option}")
        theirs = means(8, init=x[:8], **tolerance).fit(x)
        near(ours["centroids"], theirs.cluster_centers_)
        assert ours["iterations"] == theirs.n_iter_
        steps.add(theirs.n_iter_)
    assert len(steps) == 2 and (means().max_iter, means().random_state) == (300, None)
    assert (
        kloupe(put(x=x) + "kmeans x k=20")["inertia"]
        < kloupe(put(x=x) + "kmeans x k=20 refine=no")["inertia"]
    )

    x, start = np.array([[0.0], [1], [3], [10], [11], [12]]), np.array([[0.0], [11], [100]])
    ours = kloupe(put(x=x, start=start) + "kmeans x k=3 init=start")
    near(ours["centroids"], means(3, init=start).fit(x).cluster_centers_)

    twins = np.array([[0.0], [0], [1], [1]])
    with pytest.warns(UserWarning, match="distinct"):
        assert len(set(means(3).fit_predict(twins))) == 2
    kloupe.refuses(put(x=twins) + "kmeans x k=3", "distinct")
    assert kloupe("load x.npy; sweep x k=2..3")["k"] == [2]
    with pytest.raises(ValueError, match="NaN"):
        means(2).fit([[0], [1], [np.nan]])


def test_scikit_learn_scaling_conventions(peer, kloupe):
    from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler

    rows = len(peer.X)
    for method, scaler, factor in (
        ("zscore", StandardScaler, np.sqrt(rows / (rows - 1))),
        ("minmax", MinMaxScaler, 1),
        ("unit", Normalizer, 1),
    ):
        ours = kloupe(put(x=peer.X) + f"scale x method={method}; show ans")["values"]
        near(np.multiply(ours, factor), scaler().fit_transform(peer.X))


def test_gensim_agrees(page, peer):
    nearest = page.value("near")
    assert nearest.word == [word for word, _ in peer.near]
    near(nearest.score, [score for _, score in peer.near])
    near(page.value("soft").score, peer.soft.toarray(), 2e-6)
    near(page.value("tfidf").score, peer.tfidf.toarray(), 2e-6)


def test_gensim_weight_conventions(page, peer):
    from sklearn.feature_extraction.text import TfidfVectorizer

    def theirs(index, **options):
        terms = peer.similarities.SparseTermSimilarityMatrix(index, peer.words, **options)
        return terms.inner_product(peer.bags, peer.bags, (True, True)).toarray()

    def ours(options):
        page.kloupe(f"similarity d {options}")
        return np.array(page.value("ans").score)

    index = peer.similarities.WordEmbeddingSimilarityIndex(peer.v, threshold=0.45, exponent=1)
    near(ours("vectors=v"), theirs(index), 2e-6)
    assert abs(theirs(peer.index) - peer.soft.toarray()).max() > 1e-4  # the default nonzero_limit

    raw = ours("vectors=v threshold=0 exponent=2 weight=tfidf normalize=no")
    unscaled = list(peer.models.TfidfModel(peer.bags, normalize=False)[peer.bags])
    assert_allclose(raw, peer.terms.inner_product(unscaled, unscaled).toarray(), rtol=1e-5)
    assert abs(raw - peer.terms.inner_product(peer.weighted, peer.weighted).toarray()).max() > 1
    rows = TfidfVectorizer(analyzer=list).fit_transform(peer.texts)
    assert abs(ours("weight=tfidf") - (rows @ rows.T).toarray()).max() > 0.01


def test_gensim_term_conventions(page, peer, kloupe):
    text = "A b52 snake_case incomprehensibilities"
    assert list(peer.utils.tokenize(text, lower=True)) == ["a", "b", "snake_case", "incomprehensibilities"]
    assert peer.utils.simple_preprocess(text) == ["snake_case"]
    Path("d.txt").write_text(text)
    pairs = kloupe("load d.txt format=documents; similarity d explain=0,0")
    assert sorted(pairs["term_a"]) == ["a", "b52", "case", "incomprehensibilities", "snake"]

    from gensim.parsing.preprocessing import STOPWORDS

    Path("d.txt").write_text(" ".join(STOPWORDS))
    assert kloupe("load d.txt format=documents stopwords=english")["shape"][1] > 0

    assert peer.words.doc2bow(["kid"]) == []
    page.kloupe("similarity d query=kid vectors=v")
    assert np.max(page.value("ans").score) > 0

    Path("v.vec").write_text("2 2\nParis 1 0\nfrance 1 0\n")
    Path("d.txt").write_text("paris\nfrance\n")
    assert "paris" not in peer.models.KeyedVectors.load_word2vec_format("v.vec")
    script = "load v.vec; load d.txt format=documents; similarity d vectors=v; show ans.score"
    near(kloupe(script)["values"], np.ones((2, 2)))
