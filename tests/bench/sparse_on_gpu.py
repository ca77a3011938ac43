"""PCA of sparse single-cell counts on a GPU, against a randomized SVD on torch's CSR products.

The peer is approximate and works in float32. It is the range finder of Halko, Martinsson and Tropp (2011),
with the oversampling and the power iterations that scikit-learn defaults to.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import partial

import torch
from harness import Kloupe, versus
from on_card import on_card, torch_ms
from preparing import DIMS, PCA, cell_model, check_pca, checked_rows, load_csr, sparse_work

SPARSE = 300_000, 33_000
CHUNK_ROWS = 8192
OVERSAMPLING, POWER_ITERATIONS = 10, 7
CONVERGED = 10  # the leading components, which the peer finds well enough to check by


@dataclass(frozen=True)
class Csr:
    starts: torch.Tensor  # int32 [rows + 1]
    indices: torch.Tensor  # int32
    values: torch.Tensor  # float32
    columns: int

    def tensor(self) -> torch.Tensor:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # torch warns that its CSR tensors are in beta
            return torch.sparse_csr_tensor(
                self.starts, self.indices, self.values, (len(self.starts) - 1, self.columns)
            )

    def transposed(self) -> Csr:
        rows = len(self.starts) - 1
        columns, order = self.indices.sort(stable=True)
        edges = torch.arange(self.columns + 1, dtype=torch.int32, device=columns.device)
        starts = torch.searchsorted(columns, edges, out_int32=True)
        row_of_entry = torch.repeat_interleave(self.starts.diff().long()).int()
        return Csr(starts, row_of_entry[order], self.values[order], rows)


def cell_counts(cells: int, genes: int) -> Csr:
    model = cell_model(cells, genes)
    types, depths, rates = on_card(model.types), on_card(model.depths), on_card(model.rates)
    torch.manual_seed(1)
    lengths, indices, values = [types.new_zeros(1)], [], []
    for chunk_types, chunk_depths in zip(types.split(CHUNK_ROWS), depths.split(CHUNK_ROWS), strict=True):
        counts = torch.poisson(rates[chunk_types].mul_(chunk_depths[:, None]))
        rows, columns = counts.nonzero(as_tuple=True)
        lengths.append(torch.bincount(rows, minlength=len(counts)))
        indices.append(columns.int())
        values.append(counts[rows, columns])
    return Csr(torch.cat(lengths).cumsum(0).int(), torch.cat(indices), torch.cat(values), genes)


def torch_pca(counts: Csr) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the scores and the shares of the variance. The means are taken out of each product."""
    x, transposed = counts.tensor(), counts.transposed().tensor()
    rows = x.shape[0]
    means = (transposed @ counts.values.new_ones(rows, 1)).T / rows

    def project(axes: torch.Tensor) -> torch.Tensor:
        return x @ axes.contiguous() - means @ axes

    axes = torch.randn(counts.columns, DIMS + OVERSAMPLING, device=means.device)
    for _ in range(POWER_ITERATIONS):
        scores = project(axes)
        axes = torch.linalg.qr(transposed @ scores - means.T * scores.sum(0)).Q
    scores = project(axes).double()
    variances, rotation = torch.linalg.eigh(scores.T @ scores)
    total = counts.values.square().sum(dtype=torch.float64) - rows * means.double().square().sum()
    return scores @ rotation[:, -DIMS:].flip(1), variances[-DIMS:].flip(0) / total


def sparse_pca(kloupe: Kloupe) -> None:
    cells, genes = SPARSE
    counts, rows = cell_counts(cells, genes), checked_rows(cells)
    starts, indices, values = (part.cpu().numpy() for part in (counts.starts, counts.indices, counts.values))
    path = load_csr(kloupe, starts, indices, values, genes)
    scores, explained = torch_pca(counts)
    theirs = torch_ms(partial(torch_pca, counts), 1)
    torch.cuda.empty_cache()
    check_pca(kloupe, rows, scores[on_card(rows), :CONVERGED].cpu().numpy(), explained.cpu().numpy(), 1e-2)
    versus(
        sparse_work(cells, genes, len(values)), kloupe.times(PCA, 1), "torch, randomized in float32", theirs
    )
    path.unlink()
