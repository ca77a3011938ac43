"""Writes the word vectors and documents that the similarity benchmarks load. Needs only NumPy."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from harness import Array

THRESHOLD = 0.45


def word(number: int) -> str:
    return f"w{number:06d}"


def fresh_threshold(run: int) -> str:
    """An option that differs in its last decimals for each run, so that the term matrix is built again."""
    return f"threshold={THRESHOLD + (run + 1) * 1e-15!r}"


def write_vectors(path: Path, words: int) -> Array:
    """Writes word2vec's binary format: clusters of 100 words, half of whose pairs pass the threshold."""
    random = np.random.default_rng(0)
    centres = random.normal(0, np.sqrt(THRESHOLD / (1 - THRESHOLD)), (words // 100, 300))
    vectors: Array = (centres[random.permutation(words) // 100] + random.normal(size=(words, 300))).astype(
        "<f4"
    )
    with path.open("wb") as file:
        file.write(f"{words} 300\n".encode())
        file.writelines(f"{word(i)} ".encode() + vector.tobytes() for i, vector in enumerate(vectors))
    return vectors


def zipf_terms(rows: int, words: int) -> Array:
    """Returns documents as rows of word numbers: the first 100 different words in draws by Zipf's law."""
    chances = 1 / np.arange(1, words + 1)
    draws = np.random.default_rng(rows).choice(words, (rows, 220), p=chances / chances.sum())
    return np.array([list(dict.fromkeys(row))[:100] for row in draws.tolist()])


def write_documents(path: Path, terms: Array) -> None:
    """Writes a line of words for each row of word numbers."""
    spelled = np.array([word(i) for i in range(terms.max() + 1)], dtype=object)
    path.write_text("".join(" ".join(spelled[row]) + "\n" for row in terms))
