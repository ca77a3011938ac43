"""Loads the similarity benchmarks' data into kloupe, times it, and checks its results in float64."""

from __future__ import annotations

import statistics
from typing import TYPE_CHECKING

import numpy as np
from corpus_files import fresh_threshold, word, write_documents, write_vectors, zipf_terms
from harness import Array, Kloupe, Result, Times, check, command_ms

if TYPE_CHECKING:
    from scipy import sparse

TERM_MATRIX_KERNELS = {"directions", "screen", "list", "confirm", "convert", "index"}


def word_vectors(kloupe: Kloupe, words: int) -> Array:
    """Loads word vectors into kloupe as `v`, and returns them."""
    vectors = write_vectors(kloupe.path("v.bin"), words)
    kloupe.run(f"v = load {kloupe.path('v.bin')}")
    return vectors


def put_documents(kloupe: Kloupe, name: str, terms: Array) -> None:
    write_documents(kloupe.path("d.txt"), terms)
    kloupe.run(f"{name} = load {kloupe.path('d.txt')} format=documents")


def documents(kloupe: Kloupe, name: str, rows: int, words: int) -> sparse.csr_array:
    """Loads documents of 100 different terms into kloupe as `name`. Returns their document-term matrix."""
    from scipy import sparse  # imported here, so that the other GPU benchmarks run without SciPy

    terms = zipf_terms(rows, words)
    put_documents(kloupe, name, terms)
    starts = np.arange(0, terms.size + 1, 100, dtype=np.int32)
    return sparse.csr_array(
        (np.ones(terms.size), np.sort(terms).ravel().astype(np.int32), starts), (rows, words)
    )


def term_matrix_ms(timing: Result) -> float:
    return float(sum(kernel["ms"] for kernel in timing["kernels"] if kernel["name"] in TERM_MATRIX_KERNELS))


def afresh(kloupe: Kloupe, command: str, runs: int = 5) -> Times:
    """Times a `similarity` command, building the term matrix in each run. The kernel time is that of the
    kernels that build the matrix."""
    results = [kloupe.run(f"{command} {fresh_threshold(run)}") for run in range(runs)]
    check(not any("kept from before" in note for result in results for note in result["notes"]), "rebuilding")
    timings = [result["timing"] for result in results]
    return Times(statistics.median(map(command_ms, timings)), statistics.median(map(term_matrix_ms, timings)))


def check_term_matrix(kloupe: Kloupe, wanted: sparse.csr_array) -> str:
    """Checks the term matrix of `v` against `wanted`, by its number of pairs and its row sums. Returns a
    command that does little but build the matrix."""
    words = np.arange(wanted.shape[0])
    put_documents(kloupe, "each", words[:, None])
    put_documents(kloupe, "whole", words[None])
    result = kloupe.run("r = similarity whole each vectors=v normalize=no")
    check(result["term_pairs"] == (wanted.nnz - len(words)) // 2, "the number of pairs")
    check(np.allclose(kloupe.get("r.score")[0], wanted.sum(axis=1), rtol=0, atol=1e-9), "the pairs")
    return f"similarity each query={word(0)} vectors=v normalize=no top=1"


def soft_cosines(queries: sparse.csr_array, collection: sparse.csr_array, matrix: sparse.csr_array) -> Array:
    def lengths(bags: sparse.csr_array) -> Array:
        pieces = (bags[first : first + 2000] for first in range(0, bags.shape[0], 2000))
        squares: Array = np.concatenate([(piece @ matrix).multiply(piece).sum(axis=1) for piece in pieces])
        return squares**0.5

    scores: Array = (
        (collection @ (queries @ matrix).toarray().T).T / lengths(queries)[:, None] / lengths(collection)
    )
    return scores


def check_matches(kloupe: Kloupe, command: str, scores: Array) -> None:
    """Checks the top 10 that `command` finds against `scores`, the first queries' float64 soft cosines."""
    kloupe.run(f"r = {command}")
    got, index = kloupe.get("r.score")[: len(scores)], kloupe.get("r.index")[: len(scores)]
    check(np.allclose(got, -np.sort(-scores)[:, :10], rtol=0, atol=1e-9), "the best scores")
    check(np.allclose(got, np.take_along_axis(scores, index, 1), rtol=0, atol=1e-9), "the best matches")
