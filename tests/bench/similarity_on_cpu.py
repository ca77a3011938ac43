"""Soft cosine on the CPU, against NumPy, SciPy and gensim."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
from corpora import afresh, check_matches, check_term_matrix, documents, soft_cosines, word_vectors
from corpus_files import THRESHOLD, word
from cpu_ceilings import multiplying
from gensim.corpora import Dictionary
from gensim.models import KeyedVectors
from gensim.similarities import SparseTermSimilarityMatrix, WordEmbeddingSimilarityIndex
from harness import Array, Kloupe, alone, check, median_ms, row, versus
from scipy import sparse

WORDS = 20_000
# The low-precision filter covers half the term matrix in 16 bits, at twice float32's rate.
PRODUCTS = WORDS**2 // 2 * 300 // 2


def blocked(vectors: Array, half: bool = False) -> sparse.csr_array:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    pieces = []
    for first in range(0, len(units), 1000):
        cosines = units[first : first + 1000] @ units[: first + 1000 if half else None].T
        kept = np.flatnonzero(cosines > THRESHOLD)
        places = np.divmod(kept, cosines.shape[1])
        pieces.append(sparse.csr_array((cosines.ravel()[kept], places), (len(cosines), len(units))))
    return sparse.csr_array(sparse.vstack(pieces))


def term_matrix(kloupe: Kloupe) -> None:
    vectors = word_vectors(kloupe, WORDS)
    ours = afresh(kloupe, check_term_matrix(kloupe, blocked(vectors.astype(np.float64)))).command_ms
    work = "term matrix 20k x 300"
    versus(work, ours, "NumPy in blocks", median_ms(lambda: blocked(vectors)), multiplying(PRODUCTS))
    versus(work, ours, "NumPy on half the matrix", median_ms(lambda: blocked(vectors, half=True)))


def gensim_term_matrix(kloupe: Kloupe) -> None:
    """gensim takes minutes to build this term matrix."""
    vectors = word_vectors(kloupe, WORDS)
    ours = afresh(kloupe, check_term_matrix(kloupe, blocked(vectors.astype(np.float64)))).command_ms
    index = WordEmbeddingSimilarityIndex(
        KeyedVectors.load_word2vec_format(kloupe.path("v.bin"), binary=True), THRESHOLD, 1
    )
    terms = Dictionary([[word(i) for i in range(WORDS)]])
    theirs = median_ms(
        lambda: SparseTermSimilarityMatrix(index, terms, symmetric=False, nonzero_limit=None), 1
    )
    versus("term matrix 20k x 300", ours, "gensim, no neighbour limit", theirs)


def search(kloupe: Kloupe) -> None:
    vectors = word_vectors(kloupe, WORDS)
    queries, collection = documents(kloupe, "q", 1000, WORDS), documents(kloupe, "d", 20_000, WORDS)
    command = "similarity q d vectors=v top=10"
    check_matches(kloupe, command, soft_cosines(queries, collection, blocked(vectors.astype(np.float64))))
    narrow = queries.astype(np.float32), collection.astype(np.float32)
    theirs = median_ms(lambda: np.argpartition(-soft_cosines(*narrow, blocked(vectors)), 10)[:, :10])
    ours = afresh(kloupe, command).command_ms
    versus("1,000 queries x 20,000 documents", ours, "SciPy", theirs, multiplying(PRODUCTS))
    alone("one more query", kloupe.median_ms("similarity d query=w000007 vectors=v top=10"))


def load_vectors(kloupe: Kloupe) -> None:
    path, vectors = kloupe.path("v.txt"), np.random.default_rng(0).normal(0, 0.4, (400_000, 100))
    with path.open("w") as file:
        print(*vectors.shape, file=file)
        form = "%s" + " %.5g" * 100 + "\n"
        file.writelines(form % (word(i), *vector.tolist()) for i, vector in enumerate(vectors))
    loaded = []
    theirs = median_ms(lambda: loaded.append(KeyedVectors.load_word2vec_format(path)), 1)
    ours = kloupe.median_ms(f"v = load {path}")
    check(np.array_equal(kloupe.get("v"), loaded[0].vectors), "the vectors")
    versus("load 400k x 100 text vectors", ours, "gensim", theirs)


def lee(kloupe: Kloupe) -> None:
    """Needs the Lee corpus, its ratings and vectors (not in this project) in the folder KLOUPE_BENCH_LEE."""
    folder = Path(os.environ.get("KLOUPE_BENCH_LEE", "../shared/data/text"))
    if not folder.is_dir():
        return
    pairs = np.triu_indices(50, 1)
    ratings = np.loadtxt(folder / "similarities0-1.txt")[pairs]
    kloupe.run(f"d = load {folder / 'lee.cor'} stopwords=english")
    kloupe.run(f"word2vec = load {folder / 'lee_word2vec_googlenews_300d.bin'}")
    kloupe.run(f"glove = load {folder / 'lee_glove_6B_50d.txt'}")
    for options in "", "vectors=word2vec", "vectors=glove", "vectors=glove threshold=0.8":
        found = []
        for weight in "tf", "tfidf":
            density = kloupe.run(f"r = similarity d {options} weight={weight}")["density"]
            found.append(f"{weight} {np.corrcoef(kloupe.get('r.score')[pairs], ratings)[0, 1]:.3f}")
        row(f"Lee corpus, {options or 'plain cosine'}", ", ".join(found), f"{density:.2%} of pairs kept")


BENCHMARKS = [term_matrix, gensim_term_matrix, search, load_vectors, lee]
