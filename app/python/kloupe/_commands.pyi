# Made from the command table by: python -m kloupe._stub
# ruff: noqa: E501
# fmt: off
from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, SupportsFloat, SupportsIndex

from ._values import Array, Result, Table

def load(file: object, /, *, path: str | None = ..., columns: str | int | Iterable[str | int] | None = ..., format: Literal['hdf5', 'raw', 'npy', 'npz', 'mat', 'parquet', 'feather', 'xlsx', 'fvecs', 'ivecs', 'bvecs', 'idx', 'csv', 'fasta', 'fastq', 'vectors', 'documents', 'mtx', 'libsvm', 'arff', 'octave', 'sequences'] | None = ..., limit: SupportsIndex | float | None = ..., dtype: Literal['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64', 'float32', 'float64'] | None = ..., shape: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., layout: Literal['c', 'f'] | None = ..., endian: Literal['little', 'big'] | None = ..., offset: int | str | None = ..., header: bool | None = ..., sep: str | int | None = ..., decimal: Literal['.', ',', 'point', 'comma'] | None = ..., skip: SupportsIndex | float | None = ..., text: str | int | Iterable[str | int] | None = ..., comment: str | int | None = ..., quote: str | int | None = ..., na: str | Iterable[object] | None = ..., thousands: str | int | None = ..., blank: Literal['skip', 'keep'] | None = ..., column: str | int | None = ..., case: Literal['fold', 'keep'] | None = ..., stopwords: str | PathLike[str] | None = ...) -> Any:
    """Read an array, a table, sequences, word vectors or documents."""
def contents(file: object, /) -> Result:
    """List what a file holds."""
def save(value: object, file: object, /, *, overwrite: bool | None = ..., guard: bool | None = ...) -> Result:
    """Write a value, or all of them, to a file."""
def restore(file: object, /) -> Result:
    """Bring back the values that save all wrote."""
def generate_blobs(*, n: SupportsIndex | float | None = ..., d: SupportsIndex | float | None = ..., k: SupportsIndex | float | None = ..., spread: SupportsFloat | None = ..., seed: SupportsIndex | float | None = ...) -> Array:
    """Make well-separated Gaussian clusters."""
def generate_integers(*, shape: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., range: range | tuple[int, int] | str | None = ..., distribution: Literal['uniform', 'zipf', 'constant'] | None = ..., seed: SupportsIndex | float | None = ...) -> Array:
    """Make a matrix of random int32."""
def generate_moves(*, n: SupportsIndex | float | None = ..., states: SupportsIndex | float | None = ..., order: SupportsIndex | float | None = ..., seed: SupportsIndex | float | None = ...) -> Array:
    """Make a sequence of random states."""
def generate_floats(*, n: SupportsIndex | float | None = ..., seed: SupportsIndex | float | None = ...) -> Array:
    """Make a vector of random float32."""
def add(a: object, b: object, /, *, block: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Add, element by element."""
def subtract(a: object, b: object, /, *, block: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Subtract, element by element."""
def multiply(a: object, b: object, /, *, block: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Multiply, element by element."""
def divide(a: object, b: object, /, *, block: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Divide, element by element."""
def describe(x: object, /, *, by: object | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Summarise each column."""
def select(x: object, /, *, rows: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., columns: str | int | Iterable[str | int] | None = ..., without: str | int | Iterable[str | int] | None = ..., where: str | Iterable[str] | None = ..., if_: str | None = ..., missing: Literal['keep', 'drop'] | None = ..., sample: SupportsIndex | float | None = ..., seed: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ..., **named: object) -> Any:
    """Choose rows and columns."""
def scale(x: object, /, *, method: Literal['zscore', 'minmax', 'unit', 'total'] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Any:
    """Put columns on one scale."""
def transpose(x: object, /, *, device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Swap rows and columns."""
def pca(x: object, /, *, dims: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Project rows on their principal components."""
def calc(*expression: object, device: str | None = ..., threads: SupportsIndex | float | None = ..., **named: object) -> Array:
    """Work out an expression over arrays."""
def table(*value: object, **named: object) -> Table:
    """Join columns into a table."""
def derive(t: object, /, *, device: str | None = ..., threads: SupportsIndex | float | None = ..., **named: object) -> Table:
    """Add or replace a table's columns."""
def sort(t: object, /, *, by: str | int | Iterable[str | int] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Any:
    """Put rows in order."""
def encode(t: object, /, *, columns: str | int | Iterable[str | int] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Table:
    """Turn text columns into columns of 0 and 1."""
def count(x: object, /, *, of: Literal['values', 'terms'] | None = ..., range: range | tuple[int, int] | str | None = ..., top: SupportsIndex | float | None = ..., strategy: Literal['auto', 'per-value-naive', 'per-value', 'per-tile-naive', 'per-tile'] | None = ..., block: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Count how often each value occurs."""
def histogram(x: object, /, *, bins: SupportsIndex | float | None = ..., range: tuple[float, float] | str | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Count values in equal intervals."""
def transitions(x: object, /, *, range: range | tuple[int, int] | str | None = ..., order: SupportsIndex | float | None = ..., lag: SupportsIndex | float | None = ..., by: object | None = ..., time: object | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Count which state follows which."""
def markov(x: object, /, *, order: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., by: object | None = ..., time: object | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Find how much memory a sequence has."""
def predict(transitions: object, /, *, after: str | int | Iterable[str | int] | None = ...) -> Result:
    """Say which state comes next."""
def kmers(x: object, /, *, k: SupportsIndex | float | None = ..., canonical: bool | None = ..., top: SupportsIndex | float | None = ..., by: object | None = ..., time: object | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Count the words of k symbols in sequences."""
def sweep(x: object, /, *, k: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., max_k: SupportsIndex | float | None = ..., criterion: Literal['silhouette', 'calinski_harabasz', 'davies_bouldin', 'gap'] | None = ..., references: SupportsIndex | float | None = ..., sample: SupportsIndex | float | None = ..., check: bool | None = ..., init: object | None = ..., replicates: SupportsIndex | float | None = ..., refine: bool | None = ..., iterations: SupportsIndex | float | None = ..., tolerance: SupportsFloat | None = ..., seed: SupportsIndex | float | None = ..., metric: Literal['sqeuclidean', 'euclidean', 'cosine', 'cityblock'] | None = ..., singleton: Literal[0, 1] | None = ..., missing: Literal['error', 'skip'] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Fit k-means for many k at once, and score each."""
def kmeans(x: object, /, *, k: SupportsIndex | float | None = ..., init: object | None = ..., replicates: SupportsIndex | float | None = ..., refine: bool | None = ..., iterations: SupportsIndex | float | None = ..., tolerance: SupportsFloat | None = ..., seed: SupportsIndex | float | None = ..., metric: Literal['sqeuclidean', 'euclidean', 'cosine', 'cityblock'] | None = ..., singleton: Literal[0, 1] | None = ..., missing: Literal['error', 'skip'] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Fit k-means for one k."""
def pick(sweep: object, /, *, k: SupportsIndex | float | None = ...) -> Result:
    """Take one k's fit from a sweep."""
def stability(x: object, /, *, k: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., runs: SupportsIndex | float | None = ..., init: object | None = ..., replicates: SupportsIndex | float | None = ..., refine: bool | None = ..., iterations: SupportsIndex | float | None = ..., tolerance: SupportsFloat | None = ..., seed: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """See which k gives the same clusters from any sample."""
def silhouette(x: object, labels: object, /, *, ignore: str | int | None = ..., sample: SupportsIndex | float | None = ..., metric: Literal['sqeuclidean', 'euclidean', 'cosine', 'cityblock'] | None = ..., singleton: Literal[0, 1] | None = ..., missing: Literal['error', 'skip'] | None = ..., seed: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Score how well each row fits its cluster."""
def agreement(labels: object, other_labels: object, /, *, device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Measure how alike two labellings are."""
def cluster(x: object, /, *, device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Find the groups, with no k and no radius."""
def hdbscan(x: object, /, *, min_size: SupportsIndex | float | None = ..., min_samples: SupportsIndex | float | None = ..., metric: Literal['euclidean', 'cosine'] | None = ..., noise: Literal['keep', 'nearest'] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Find dense groups of any shape, and the noise between them."""
def hierarchy(x: object, /, *, k: SupportsIndex | float | None = ..., linkage: Literal['genie', 'single'] | None = ..., gini: SupportsFloat | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Merge the rows bottom up, into k clusters of any shape."""
def neighbors(x: object, y: object = ..., /, *, top: SupportsIndex | float | None = ..., metric: Literal['euclidean', 'sqeuclidean', 'cosine'] | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Find each row's nearest rows, exactly."""
def crosstab(labels: object, other_labels: object, /, *, device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Count each pair of two labellings."""
def profile(x: object, /, *, by: object | None = ..., top: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Say what sets each group apart."""
def assign(new: object, /, *, model: object | None = ..., prepare: bool | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Label new rows with a fit's clusters."""
def similarity(a: object, b: object = ..., /, *, top: SupportsIndex | float | None = ..., above: SupportsFloat | None = ..., labels: object | None = ..., query: str | int | None = ..., vectors: object | None = ..., threshold: SupportsFloat | None = ..., exponent: SupportsFloat | None = ..., weight: Literal['tf', 'tfidf'] | None = ..., normalize: bool | None = ..., denominator: Literal['norms', 'squared'] | None = ..., explain: SupportsIndex | Iterable[SupportsIndex] | str | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """Score how alike documents, or rows of numbers, are."""
def nearest(v: object, word: object, /, *, top: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Result:
    """List the words whose vectors are most like one word's."""
def documents(t: object, /, *, column: str | int | None = ..., case: Literal['fold', 'keep'] | None = ..., stopwords: str | PathLike[str] | None = ...) -> Table:
    """Cut text that is already loaded into terms."""
def terms(d: object, /, *, weight: Literal['tf', 'tfidf'] | None = ..., min_count: SupportsIndex | float | None = ..., device: str | None = ..., threads: SupportsIndex | float | None = ...) -> Array:
    """Turn documents into a matrix, to project or cluster them."""
def show(value: object, /, *, limit: SupportsIndex | float | None = ...) -> Any:
    """Print a value."""
def plot(value: object = ..., /, *, kind: str | int | None = ..., x: str | int | Iterable[str | int] | None = ..., y: str | int | Iterable[str | int] | None = ..., by: object | None = ..., log: bool | None = ..., out: str | PathLike[str] | None = ..., overwrite: bool | None = ...) -> Result:
    """Draw a value."""
def report(*, out: str | PathLike[str] | None = ..., title: str | int | None = ..., overwrite: bool | None = ...) -> Result:
    """Write the session as one HTML page."""
def list() -> Result:
    """List the values."""
def timing(all: object = ..., /, *, out: str | PathLike[str] | None = ..., append: bool | None = ..., tag: str | int | None = ..., overwrite: bool | None = ...) -> Result:
    """Show where the last command's time went, or every command's."""
def bench(*command: object, runs: SupportsIndex | float | None = ..., out: str | PathLike[str] | None = ..., append: bool | None = ..., tag: str | int | None = ..., overwrite: bool | None = ..., **named: object) -> Result:
    """Compare a command's speed across an option's values."""
def drop(*name: object) -> Result:
    """Forget values, and free their memory."""
def set(*, device: str | None = ..., threads: SupportsIndex | float | None = ..., format: Literal['table', 'csv', 'json'] | None = ..., timing: bool | None = ..., journal: bool | None = ..., memory: int | str | None = ..., gpu_memory: int | str | None = ...) -> Result:
    """Show or change the settings."""
def devices() -> Result:
    """List the CPU and the GPUs."""
def source(file: object, /) -> Result:
    """Run a script."""
def history(*, out: str | PathLike[str] | None = ..., overwrite: bool | None = ...) -> Result:
    """List the commands that succeeded, or write them as a script."""
def help(*topic: object) -> Result:
    """Explain a command or a topic."""
def quit() -> Result:
    """Leave."""
