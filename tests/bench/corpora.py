"""Word vectors and documents for the similarity benchmarks, and the float64 checks on them."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from itertools import count

import numpy as np
from harness import Array, Kloupe, Result, check
from scipy import sparse

THRESHOLD = 0.45
LINKING_KERNELS = {"directions", "screen", "list", "confirm", "convert", "index"}


def word(number: int) -> str:
    return f"w{number:06d}"


def word_vectors(kloupe: Kloupe, words: int) -> Array:
    """Makes v in kloupe: clusters of 100 words, half of whose pairs pass the threshold."""
    random = np.random.default_rng(0)
    centres = random.normal(0, np.sqrt(THRESHOLD / (1 - THRESHOLD)), (words // 100, 300))
    vectors: Array = (centres[random.permutation(words) // 100] + random.normal(size=(words, 300))).astype(
        "<f4"
    )
    with kloupe.path("v.bin").open("wb") as file:
        file.write(f"{words} 300\n".encode())
        file.writelines(f"{word(i)} ".encode() + vector.tobytes() for i, vector in enumerate(vectors))
    kloupe.run(f"v = load {kloupe.path('v.bin')}")
    return vectors


def put_documents(kloupe: Kloupe, name: str, terms: Array) -> None:
    spelled = np.array([word(i) for i in range(terms.max() + 1)], dtype=object)
    kloupe.path("d.txt").write_text("".join(" ".join(spelled[row]) + "\n" for row in terms))
    kloupe.run(f"{name} = load {kloupe.path('d.txt')} format=documents")


def documents(kloupe: Kloupe, name: str, rows: int, words: int) -> sparse.csr_array:
    """Each has 100 different terms: the first to come, in draws by Zipf's law."""
    chances = 1 / np.arange(1, words + 1)
    draws = np.random.default_rng(rows).choice(words, (rows, 220), p=chances / chances.sum())
    terms = np.array([list(dict.fromkeys(row))[:100] for row in draws.tolist()])
    put_documents(kloupe, name, terms)
    starts = np.arange(0, terms.size + 1, 100, dtype=np.int32)
    return sparse.csr_array(
        (np.ones(terms.size), np.sort(terms).ravel().astype(np.int32), starts), (rows, words)
    )


def afresh(kloupe: Kloupe, command: str, measure: Callable[[Result], float], runs: int = 5) -> float:
    """A threshold that moves in its last digits makes each run build the term matrix again."""
    nudges = count(1)
    results = [kloupe.run(f"{command} threshold={THRESHOLD + next(nudges) * 1e-15!r}") for _ in range(runs)]
    check(not any("kept from before" in note for result in results for note in result["notes"]), "rebuilding")
    return statistics.median(measure(result["timing"]) for result in results)


def total_ms(timing: Result) -> float:
    return float(timing["total_ms"])


def linking_ms(timing: Result) -> float:
    return float(sum(kernel["ms"] for kernel in timing["kernels"] if kernel["name"] in LINKING_KERNELS))


def check_term_matrix(kloupe: Kloupe, wanted: sparse.csr_array) -> str:
    """Compares the pairs by their number, and each word's by the sum of its weights. Gives a command that
    does little but build the matrix."""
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
    """`scores` are the first queries', in float64."""
    kloupe.run(f"r = {command}")
    got, index = kloupe.get("r.score")[: len(scores)], kloupe.get("r.index")[: len(scores)]
    check(np.allclose(got, -np.sort(-scores)[:, :10], rtol=0, atol=1e-9), "the best scores")
    check(np.allclose(got, np.take_along_axis(scores, index, 1), rtol=0, atol=1e-9), "the best matches")
