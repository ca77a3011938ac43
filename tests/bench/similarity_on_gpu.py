"""Soft cosine on the GPU, against torch."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from corpora import afresh, check_matches, check_term_matrix, documents, soft_cosines, word_vectors
from corpus_files import THRESHOLD
from gpu_ceilings import multiplying
from harness import Kloupe, alone, check, versus
from on_card import on_card, torch_ms

if TYPE_CHECKING:
    from scipy import sparse

WORDS = 100_000
PRODUCTS = WORDS**2 // 2 * 300


def blocked(vectors: torch.Tensor, half: bool = False) -> torch.Tensor:
    """Builds the sparse term matrix in blocks of rows: whole, or with `half` only below the diagonal."""
    units = torch.nn.functional.normalize(vectors)
    places, values = [], []
    for first in range(0, len(units), 4096):
        cosines = units[first : first + 4096] @ units[: first + 4096 if half else None].T
        found = (cosines > THRESHOLD).nonzero()
        if half:
            found = found[found[:, 1] < found[:, 0] + first]
        values.append(cosines[found[:, 0], found[:, 1]])
        found[:, 0] += first
        places.append(found)
    return torch.sparse_coo_tensor(
        torch.cat(places).T.contiguous(), torch.cat(values), (len(units),) * 2, is_coalesced=True
    )


def exact_matrix(vectors: torch.Tensor) -> sparse.csr_array:
    from scipy import sparse  # imported here, so that the other GPU benchmarks run without SciPy

    matrix = blocked(vectors.double()).cpu()
    return sparse.csr_array((matrix.values().numpy(), tuple(matrix.indices().numpy())), matrix.shape)


def term_matrix(kloupe: Kloupe) -> None:
    vectors = on_card(word_vectors(kloupe, WORDS))
    command = check_term_matrix(kloupe, exact_matrix(vectors))
    work, ours = "term matrix 100k x 300", afresh(kloupe, command)
    versus(work, ours, "torch, float32", torch_ms(lambda: blocked(vectors)), multiplying(PRODUCTS))
    versus(work, ours, "torch, float16 on half the matrix", torch_ms(lambda: blocked(vectors.half(), True)))


def torch_search(vectors: torch.Tensor, queries: torch.Tensor, collection: torch.Tensor) -> torch.Tensor:
    """The top 10 soft cosines in torch, for documents given as rows of terms. A document's norm comes from
    a dense float16 copy of the term matrix, which is several times quicker than a sparse product."""
    lower = blocked(vectors, half=True)
    dense = torch.zeros(lower.shape, dtype=torch.float16, device="cuda")
    dense[tuple(lower.indices())] = lower.values().half()
    lesser, greater = torch.triu_indices(100, 100, 1, device="cuda")

    def lengths(terms: torch.Tensor) -> torch.Tensor:
        shared = [
            dense[piece[:, greater], piece[:, lesser]].sum(1, dtype=torch.float32)
            for piece in terms.split(20_000)
        ]
        return (100 + 2 * torch.cat(shared)).sqrt()

    bags = torch.zeros(WORDS, len(queries), device="cuda").scatter_(0, queries.T.long(), 1)
    spread = bags + lower.to_sparse_csr() @ bags + lower.t().to_sparse_csr() @ bags
    raw = torch.nn.functional.embedding_bag(collection, spread, mode="sum")
    return (raw / lengths(collection)[:, None]).T.topk(10).values / lengths(queries)[:, None]


def search(kloupe: Kloupe) -> None:
    vectors = on_card(word_vectors(kloupe, WORDS))
    queries, collection = documents(kloupe, "q", 1000, WORDS), documents(kloupe, "d", 100_000, WORDS)
    command = "similarity q d vectors=v top=10"
    check_matches(kloupe, command, soft_cosines(queries[:50], collection, exact_matrix(vectors)))
    terms = [on_card(bags.indices.reshape(-1, 100)) for bags in (queries, collection)]
    check(np.allclose(torch_search(vectors, *terms).cpu(), kloupe.get("r.score"), atol=1e-2), "the peer")
    work, ours = "1,000 queries x 100,000 documents", afresh(kloupe, command).command_ms
    theirs = torch_ms(lambda: torch_search(vectors, *terms))
    versus(work, ours, "torch, float32", theirs, multiplying(PRODUCTS))
    alone("one more query", kloupe.median_ms("similarity d query=w000007 vectors=v top=10"))
    torch.cuda.empty_cache()


BENCHMARKS = [term_matrix, search]
