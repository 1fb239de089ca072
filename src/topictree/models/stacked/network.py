"""A stack of nonnegative least-squares layers, and the forward pass through it.

Layers count from the data up: X ≈ S₀H₀, S₀ ≈ S₁H₁, and so on, so layer l has the topics
Cₗ = Hₗ⋯H₀. Every topic has length 1, which makes weights comparable between topics.

A row with missing cells says little about a topic whose terms it lacks. The next layer therefore
weighs each of its inputs by its *coverage*: the observed share of the topic's squared length.
It counts as at least `Gaps.least_coverage`, in the finest layer too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np

from topictree.blocks import Block
from topictree.models.flat.least_squares import Basis, normal_equations, squared_norm
from topictree.models.flat.missing import gaps
from topictree.solvers.pivoting import solve_normal

Solver: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]


class Pool(NamedTuple):
    """Max pooling over topics: each weight becomes its gain times the largest in its window."""

    windows: np.ndarray  # the number of each topic's window
    gains: np.ndarray

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        order = np.argsort(self.windows, kind="stable")
        firsts = np.flatnonzero(np.diff(self.windows[order], prepend=-1))
        return np.maximum.reduceat(weights[:, order], firsts, axis=1)[:, self.windows] * self.gains


@dataclass(frozen=True)
class Network:
    """The factors H₀ (topics × terms), H₁ (parents × children), …, as the blocks need them."""

    factors: Sequence[np.ndarray]
    basis: Basis
    solve: Solver
    pools: Sequence[Pool]  # one before each upper layer, or none

    @classmethod
    def of(
        cls,
        factors: Sequence[np.ndarray],
        dtype: np.dtype,
        solve: Solver = solve_normal,
        pools: Sequence[Pool] = (),
    ) -> "Network":
        return cls(factors, Basis.of(factors[0], dtype), solve, pools)

    @cached_property
    def mixtures(self) -> list[np.ndarray]:
        """Each layer's topics in terms of the finest: Hₗ⋯H₁."""
        return _products([np.eye(len(self.factors[0])), *self.factors[1:]])

    @cached_property
    def topics(self) -> list[np.ndarray]:
        return _products(self.factors)

    @cached_property
    def squares(self) -> list[np.ndarray]:
        return [np.square(topics.T).astype(self.basis.columns.dtype) for topics in self.topics]


class Layer(NamedTuple):
    """One layer's problems for a block of rows, and their solutions."""

    gram: np.ndarray  # (k, k), or (rows, k, k) with missing cells
    rhs: np.ndarray
    weights: np.ndarray
    coverage: np.ndarray | None  # of an upper layer's inputs; None where nothing is missing
    ridge: np.ndarray | None  # what the least coverage added to the finest layer's diagonals


def forward(
    block: Block,
    network: Network,
    starts: Sequence[np.ndarray] = (),
    solvers: Sequence[Solver] = (),
) -> list[Layer]:
    """Pin each layer's weights to the factors.

    `starts` only save time. `solvers` replace the network's own in the first layers.
    """
    layers: list[Layer] = []
    for at, factor in enumerate(network.factors):
        if at == 0:
            seen, (gram, rhs, ridge) = None, normal_equations(block, network.basis)
        else:
            seen, below, ridge = coverage(block, network, at - 1), layers[-1].weights, None
            inputs = network.pools[at - 1](below) if network.pools else below
            gram, rhs = covered_equations(inputs, seen, factor)
        solve = solvers[at] if at < len(solvers) else network.solve
        weights = solve(gram, rhs, starts[at] if starts else None)
        layers.append(Layer(gram, rhs, weights, seen, ridge))
    return layers


def coverage(block: Block, network: Network, layer: int) -> np.ndarray | None:
    """How much of each of that layer's topics each row has observed, or None for all of all."""
    if (found := gaps(block)) is None:
        return None
    return np.maximum(found.observed @ network.squares[layer], found.least_coverage)


def covered_equations(
    inputs: np.ndarray, seen: np.ndarray | None, links: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The normal equations of Σ seen · (inputs − weights · links)², for each row."""
    if seen is None:
        return links @ links.T, inputs @ links.T
    pairs = (links.T[:, :, None] * links.T[:, None, :]).reshape(links.shape[1], -1)
    return (seen @ pairs).reshape(-1, len(links), len(links)), (seen * inputs) @ links.T


def top_weights(block: Block, network: Network) -> np.ndarray:
    return forward(block, network)[-1].weights


def all_weights(block: Block, network: Network) -> np.ndarray:
    """The weights of every layer side by side, from the top down."""
    return np.hstack([layer.weights for layer in reversed(forward(block, network))])


class Rebuilt(NamedTuple):
    """One layer's reconstruction of X."""

    weights: np.ndarray  # R, of the finest topics
    fitted: np.ndarray  # RG, so that RG − c is the slope of half the squared error
    squared_error: float


def rebuild(block: Block, network: Network, layers: Sequence[Layer], at: int) -> Rebuilt:
    if "norm" not in block.state:
        block.state["norm"] = squared_norm(block)
    weights = layers[at].weights @ network.mixtures[at] if at else layers[0].weights
    fitted = gram_times(layers[0].gram, weights)
    if layers[0].ridge is not None:
        fitted -= layers[0].ridge * weights
    error = block.state["norm"] + np.vdot(weights, fitted - 2 * layers[0].rhs)
    return Rebuilt(weights, fitted, max(float(error), 0.0))


def squared_errors(block: Block, network: Network) -> tuple[np.ndarray, np.ndarray]:
    """‖X − SₗCₗ‖² for each layer, and the total weight of each topic of all layers."""
    layers = forward(block, network)
    errors = [rebuild(block, network, layers, at).squared_error for at in range(len(layers))]
    return np.array(errors), np.concatenate([layer.weights.sum(axis=0) for layer in layers])


def gram_times(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each row times the shared Gram matrix, or times its own."""
    return rows @ gram if gram.ndim == 2 else (rows[:, None, :] @ gram)[:, 0]


def unit_topics(factors: Sequence[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The same hierarchy with every topic of length 1, and the lengths that the topics had."""
    scaled = []
    lengths: list[np.ndarray] = []
    gram = factors[0] @ factors[0].T
    for factor in factors:
        if lengths:
            factor = factor * lengths[-1]
            gram = factor @ gram @ factor.T
        length = np.sqrt(np.diag(gram))
        divisor = np.where(length > 0, length, 1)
        gram = gram / np.outer(divisor, divisor)
        scaled.append(factor / divisor[:, None])
        lengths.append(length)
    return scaled, lengths


def _products(factors: Sequence[np.ndarray]) -> list[np.ndarray]:
    return list(accumulate(factors, lambda below, factor: factor @ below))
