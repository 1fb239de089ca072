"""Deep NMF: max pooling between layers, and multiplicative updates that run back through them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from topictree.blocks import Block
from topictree.blocks.products import transposed_times
from topictree.errors import whole_number
from topictree.models.flat.least_squares import fitted_times
from topictree.models.flat.missing import known
from topictree.models.scaling import ratio
from topictree.models.stacked.labels import guided, label_misses, label_sums
from topictree.models.stacked.layered import LayeredNMF
from topictree.models.stacked.layerwise import (
    Stack,
    add_layer,
    fit_finest,
    normalized,
    refine_newest,
)
from topictree.models.stacked.network import Network, Pool, forward, rebuild
from topictree.models.stacked.projected import Evaluation, Point, descend

_FLOOR = 1e-4  # of a row's largest entry, since no multiplication moves an entry that is 0


class DeepNMF(LayeredNMF):
    """Deep NMF after Flenner and Hunter (2018): X ≈ S₀H₀, pool(S₀) ≈ S₁H₁, and so on.

    Layers are first fitted one at a time. Multiplicative updates then carry the error of every
    level's reconstruction back to the factors below it. Unlike Neural NMF's gradient, they treat
    the weights as constants.

    Parameters
    ----------
    pool_size : int
        The mean number of topics in a pooling window. Windows hold similar topics. 1 pools nothing.

    Attributes
    ----------
    windows_, gains_ : list of ndarray of shape (children,)
        For each of `links_`, every child's window and the factor on that window's largest weight.

    Notes
    -----
    See `LayeredNMF` for the other parameters and attributes. `n_iter_` and `loss_curve_` count the
    multiplicative updates.
    """

    def __init__(
        self,
        levels: int | Sequence[int] = (3, 10),
        *,
        pool_size: int = 2,
        label_weight: float = 1.0,
        max_iter: int = 1000,
        tol: float = 5e-4,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            levels, label_weight=label_weight, max_iter=max_iter, tol=tol, random_state=random_state
        )
        self.pool_size = pool_size

    def _check_settings(self) -> None:
        super()._check_settings()
        whole_number(self.pool_size, "pool_size")

    def _pools(self) -> list[Pool]:
        return list(map(Pool, self.windows_, self.gains_))[::-1]

    def _fit_stack(self, stack: Stack, rng: np.random.Generator) -> None:
        fit_finest(stack, rng)
        for _ in stack.sizes[1:]:
            add_layer(stack, self.pool_size)
            refine_newest(stack)
        point = stack.factors + stack.readouts
        stack.adopt(descend(partial(_evaluate, stack), point, self.max_iter, self.tol))
        self.windows_ = [pool.windows for pool in stack.pools[::-1]]
        self.gains_ = [pool.gains for pool in stack.pools[::-1]]


def _evaluate(stack: Stack, point: Point) -> Evaluation:
    depth = len(stack.sizes)
    point = normalized(point, depth)
    network = Network.of(point[:depth], stack.blocks.dtype, pools=stack.pools)
    loss, errors, fractions = stack.blocks.sum(_fractions, network, point[depth:])

    def step(length: float) -> Point:
        stepped = []
        for factor, (wanted, fitted) in zip(point, fractions, strict=True):
            change = ratio(wanted, fitted, 1.0)
            lifted = np.maximum(factor, length * _FLOOR * factor.max(axis=1, keepdims=True))
            stepped.append(np.where(change > 1, lifted, factor) * change**length)
        return normalized(stepped, depth)

    return Evaluation(point, loss / stack.norm, np.sqrt([*errors, loss]) / stack.norm**0.5, step)


def _fractions(
    block: Block, network: Network, readouts: Sequence[np.ndarray]
) -> tuple[float, np.ndarray, tuple[tuple[np.ndarray, np.ndarray], ...]]:
    """The loss, each level's error, and Lee and Seung's fraction for each factor and readout."""
    solvers = [guided(block, at, network.solve, each) for at, each in enumerate(readouts)]
    layers = forward(block, network, block.state.get("layers", ()), solvers)
    block.state["layers"] = weights = [layer.weights for layer in layers]
    rebuilt = [rebuild(block, network, layers, at) for at in range(len(layers))]
    errors = np.array([each.squared_error for each in rebuilt])

    fractions = []
    sides = np.zeros((2, *network.mixtures[-1].shape))
    for at in range(len(layers) - 1, 0, -1):
        sides += [weights[at].T @ layers[0].rhs, weights[at].T @ rebuilt[at].fitted]
        wanted, fitted = sides @ network.mixtures[at - 1].T
        fractions.append((wanted, fitted))
        sides = network.factors[at].T @ sides
    wanted = transposed_times(known(block), np.sum([each.weights for each in rebuilt], axis=0))
    parts = [fitted_times(block, each.weights, network.basis, each.weights) for each in rebuilt]
    fractions = [(wanted.T, np.sum(parts, axis=0).T), *reversed(fractions)]

    loss = float(errors.sum())
    for at, readout in enumerate(readouts):
        loss += float(np.square(label_misses(block, at, weights[at], readout)).sum())
        moment, products = label_sums(block, at, weights[at])
        fractions.append((products, moment @ readout))
    return loss, errors, tuple(fractions)
