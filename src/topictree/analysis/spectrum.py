"""The leading directions of some rows, and how strong each is in the rows held out."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictree.blocks import Blocks
from topictree.models.anchor.cooccurrence import Cooccurrence
from topictree.models.anchor.counts import as_tokens, choose_reading
from topictree.models.subspace import Operator, inner, subspace_iteration

FOLDS = 5
_POWER_STEPS = 4
_USUAL_TOPICS = 20


class Spectrum(NamedTuple):
    fitted: np.ndarray  # eigenvalues, largest first
    held_out: np.ndarray  # the same directions' Rayleigh quotients


def word_operators(
    counts: sparse.csr_array, active: np.ndarray, held: np.ndarray
) -> tuple[Operator, Operator]:
    """D^-½ C D^-½ for the co-occurrences C of the other rows, and of the `held` ones.

    Under a topic model, each has the number of topics as its expected rank.
    """
    parts = [Blocks(counts[rows]) for rows in (~held, held)]
    reading = choose_reading(parts[0], _USUAL_TOPICS)
    first, second = (Cooccurrence.of(p.derived(as_tokens, reading), active) for p in parts)
    margin = first.margin / max(first.margin.sum(), 1e-30)
    present = margin > 0
    scale = present / np.sqrt(margin + 1 / max(present.sum(), 1))

    def operator(C: Cooccurrence) -> Operator:
        return lambda right: C.between(scale, right) / max(C.margin.sum(), 1e-30)

    return operator(first), operator(second)


def standardized(table: np.ndarray) -> np.ndarray:
    """The columns that vary, with mean 0 and mean square 1. A missing cell is 0."""
    known = ~np.isnan(table)
    filled = np.where(known, table, 0) / np.float64(np.nanmax(table, initial=0) or 1)
    means = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    filled -= means
    filled *= known
    spreads = np.sqrt(np.einsum("ij,ij->j", filled, filled) / len(table))
    varied = spreads > 1e-6 * means
    return (filled[:, varied] / spreads[varied]).astype(np.float32)


def column_operators(scores: np.ndarray, held: np.ndarray) -> tuple[Operator, Operator]:
    """The correlations of standardized columns in the other rows, and in the `held` ones."""

    def operator(part: np.ndarray) -> Operator:
        if part.shape[1] > len(part):
            return lambda right: part.T @ (part @ right) / len(part)
        return (part.T @ part / len(part)).__matmul__

    return operator(scores[~held]), operator(scores[held])


def spectrum(
    operators: tuple[Operator, Operator], size: int, width: int, rng: np.random.Generator
) -> Spectrum:
    """Up to `width` eigenvalues of the first operator, by subspace iteration."""
    fitted, held_out = operators
    start = fitted(rng.random((size, width), np.float32) - 0.5)
    last = next(islice(subspace_iteration(fitted, start), _POWER_STEPS - 1, None), None)
    if last is None:
        return Spectrum(np.zeros(width), np.zeros(width))
    values, vectors, basis, _ = last
    quotients = np.einsum("ij,ij->j", vectors, inner(basis, held_out(basis)) @ vectors)
    return Spectrum(*(np.pad(v[::-1], (0, width - len(v))) for v in (values, quotients)))
