"""Fitting a stack one layer at a time, which is Hierarchical NMF and the start of the others.

Between steps, `state["weights"]` holds the weights of the newest layer, and `state["inputs"]` and
`state["seen"]` what an upper layer factorizes, and its coverage.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy import optimize

from topictree.blocks import Block, Blocks
from topictree.blocks.products import transposed_times
from topictree.models.flat.hals import factorize
from topictree.models.flat.least_squares import Basis, normal_equations, squared_norm
from topictree.models.flat.missing import known
from topictree.models.flat.starts import svd_start
from topictree.models.grouping import ward_groups
from topictree.models.scaling import ratio, unit_rows
from topictree.models.stacked.backprop import sum_by_term, topic_gradient
from topictree.models.stacked.column_start import column_start
from topictree.models.stacked.labels import add_targets, guided, label_misses, label_sums
from topictree.models.stacked.network import (
    Network,
    Pool,
    coverage,
    covered_equations,
    gram_times,
    squared_errors,
    unit_topics,
)
from topictree.models.stacked.projected import Course, Evaluation, Point, descend, step_columns
from topictree.solvers.pivoting import solve_normal

_TRIAL = 30  # iterations
_AHEAD = 0.999


@dataclass
class Stack:
    """A hierarchy during its fit. Lists run from the data up."""

    blocks: Blocks
    sizes: list[int]
    max_iter: int
    tol: float
    n_classes: int = 0
    label_weight: float = 0.0
    norm: float = 1.0  # ‖X‖²
    factors: list[np.ndarray] = field(default_factory=list)
    readouts: list[np.ndarray] = field(default_factory=list)  # of the layers that labels guide
    pools: list[Pool] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    converged: bool = True

    def network(self) -> Network:
        return Network.of(self.factors, self.blocks.dtype, pools=self.pools)

    def adopt(self, course: Course) -> None:
        """Take over the outcome of a joint fit of all factors and readouts."""
        point, depth = course.best.point, len(self.sizes)
        self.factors, self.readouts = point[:depth], point[depth:]
        self.losses, self.converged = course.losses, course.converged

    def is_guided(self, layer: int) -> bool:
        """Labels guide the finest layer, and any other that has a topic for each class."""
        roomy = layer == 0 or self.sizes[layer] >= self.n_classes
        return self.n_classes > 1 and self.label_weight > 0 and roomy


def normalized(point: Point, depth: int) -> Point:
    """The factors, then the readouts, for topics of length 1."""
    factors, lengths = unit_topics(point[:depth])
    pairs = zip(point[depth:], lengths, strict=False)
    return factors + [ratio(readout, length[:, None]) for readout, length in pairs]


def step_readout(readout: np.ndarray, sums: tuple[np.ndarray, ...], length: float) -> np.ndarray:
    moment, products = sums
    return step_columns(readout, length * (moment @ readout - products), moment)


def fit_finest(stack: Stack, rng: np.random.Generator) -> None:
    """Flat NMF from the better of two starts, and then semi-supervised NMF if there are labels."""
    blocks, k = stack.blocks, stack.sizes[0]
    stack.norm = blocks.sum(squared_norm) or 1.0
    # These passes are cheap, and topics still turn when the error has all but stopped falling.
    tol = stack.tol / 10
    fit = partial(factorize, blocks, max_iter=stack.max_iter, tol=tol)
    from_svd, from_columns = svd_start(blocks, k, rng), column_start(blocks, k)
    flat = fit(from_svd if from_columns is None else from_columns)
    if from_columns is not None:
        # The other start gets a short trial, and goes on if it is then ahead or the first failed.
        rival = fit(from_svd, max_iter=min(_TRIAL, stack.max_iter))
        ahead = rival.errors[-1] < _AHEAD * flat.errors[: rival.n_iter][-1]
        if not rival.converged and (ahead or rival.error < flat.error or not flat.converged):
            rival = fit(from_svd)
        # The start that needs no seed wins a near tie, which rounding could otherwise decide.
        flat = rival if rival.error * (1 + tol) < flat.error else flat
    topics = unit_rows(flat.components.astype(np.float64))
    stack.factors, stack.converged = [topics], flat.converged
    stack.losses = [error**2 / stack.norm for error in flat.errors]
    blocks.map(_solve_layer, topics, Basis.of(topics, blocks.dtype), None)
    if stack.is_guided(0):
        _add_readout(stack)
        refine_newest(stack, _class_start(stack))


def _class_start(stack: Stack) -> Point:
    """The finest topics with each class's mean in place of the one most like it, and a readout."""
    blocks, topics = stack.blocks, stack.factors[0].copy()
    centroids = unit_rows(blocks.sum(_class_sums, stack.n_classes).T)
    classes, nearest = optimize.linear_sum_assignment(centroids @ topics.T, maximize=True)
    used = centroids[classes].any(axis=1)
    topics[nearest[used]] = centroids[classes[used]]
    blocks.map(_solve_layer, topics, Basis.of(topics, blocks.dtype), None)
    return [topics, _best_readout(blocks)]


def _best_readout(blocks: Blocks) -> np.ndarray:
    sums = blocks.sum(_readout_sums)
    return step_readout(np.zeros(sums[1].shape), sums, 1.0)


def grouped_start(stack: Stack, sizes: list[int]) -> tuple[list[np.ndarray], np.ndarray]:
    """Nested groups of the newest layer's topics, and the size of each topic's weights.

    A topic's profile is its covariance with each term, so topics are alike if they share terms or
    share rows. NMF from a random start tends to promote the strongest topics and ignore the rest.
    """
    network, at = stack.network(), len(stack.factors) - 1
    moment, sums = stack.blocks.sum(_moments, network)
    covariance = moment - np.outer(sums, sums) / stack.blocks.shape[0]
    profiles = unit_rows(covariance @ network.topics[at])
    if at < len(stack.readouts):
        profiles = np.hstack([profiles, 2 * unit_rows(stack.readouts[at])])
    return ward_groups(profiles, sizes), np.sqrt(np.diag(moment))


def add_layer(stack: Stack, pool_size: int | None = None) -> None:
    """Put a layer on top that joins groups of topics, with its readout. It is not refined."""
    blocks, at = stack.blocks, len(stack.factors)
    below, size = stack.sizes[at - 1], stack.sizes[at]
    n_windows = max(size, -(-below // (pool_size or 1)))
    (groups, windows), masses = grouped_start(stack, [size, n_windows])
    if pool_size is not None:
        # Pooling only raises weights. The gains undo that on average, so that X is still rebuilt.
        gains = ratio(*blocks.sum(_pooled_products, Pool(windows, np.ones(below))))
        stack.pools.append(Pool(windows, gains))
    links = np.zeros((size, below))
    links[groups, np.arange(below)] = masses
    blocks.map(_raise_inputs, stack.network(), stack.pools[-1] if stack.pools else None)
    stack.factors = unit_topics([*stack.factors, links])[0]
    blocks.map(_solve_layer, stack.factors[-1], None, None)
    _add_readout(stack)


def _add_readout(stack: Stack) -> None:
    """If labels guide the newest layer, fit its readout to its weights."""
    if stack.is_guided(len(stack.factors) - 1):
        # Labels that outweigh the unexplained share of X spoil a close fit. Labels that outweigh
        # the explained share are learned by heart.
        unexplained = min(stack.blocks.sum(squared_errors, stack.network())[0][-1] / stack.norm, 1)
        strength = stack.label_weight * unexplained * (1 - unexplained)
        stack.blocks.map(add_targets, stack.n_classes, strength)
        stack.readouts.append(_best_readout(stack.blocks))


def refine_newest(stack: Stack, *other_starts: Point) -> None:
    """Factorize the newest layer's inputs by alternating least squares, from the best start."""
    at = len(stack.factors) - 1
    starts = [stack.factors[at], *stack.readouts[at:]], *other_starts
    evaluate = partial(_evaluate, stack)
    courses = (descend(evaluate, start, stack.max_iter, stack.tol) for start in starts)
    course = min(courses, key=lambda course: course.best.loss)
    factor, *readout = course.best.point
    point = normalized([*stack.factors[:at], factor, *stack.readouts[:at], *readout], at + 1)
    stack.factors, stack.readouts = point[: at + 1], point[at + 1 :]
    stack.losses += course.losses
    stack.converged &= course.converged
    basis = None if at else Basis.of(stack.factors[0], stack.blocks.dtype)
    stack.blocks.map(_solve_layer, stack.factors[at], basis, None)


def _evaluate(stack: Stack, point: Point) -> Evaluation:
    point = normalized(point, 1)
    factor, readout = point[0], point[1] if len(point) > 1 else None
    basis = Basis.of(factor, stack.blocks.dtype) if len(stack.factors) == 1 else None
    loss, gradient, moment, observed, labels = stack.blocks.sum(_alternate, factor, basis, readout)
    loss = max(loss / stack.norm + (basis is not None), 0.0)
    seen = ratio(observed, np.diag(moment)[:, None], 1.0)

    def step(length: float) -> Point:
        stepped = [step_columns(factor, length * gradient, moment, seen)]
        stepped += [step_readout(each, labels, length) for each in point[1:]]
        return normalized(stepped, 1)

    return Evaluation(point, loss, np.sqrt([loss]), step)


def _solve_layer(
    block: Block, factor: np.ndarray, basis: Basis | None, readout: np.ndarray | None
) -> float:
    """Set the newest layer's weights. Gives their squared error less the inputs' squared norm."""
    state = block.state
    if basis is None:
        gram, rhs = covered_equations(state["inputs"], state["seen"], factor)
    else:
        gram, rhs, _ = normal_equations(block, basis)
    solve = solve_normal if readout is None else guided(block, -1, solve_normal, readout)
    state["weights"] = weights = solve(gram, rhs, state.get("weights"))
    return float(np.vdot(weights, gram_times(gram, weights) - 2 * rhs))


def _alternate(
    block: Block, factor: np.ndarray, basis: Basis | None, readout: np.ndarray | None
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    loss, state = _solve_layer(block, factor, basis, readout), block.state
    S = state["weights"]
    if basis is not None:
        gradient, observed = topic_gradient(block, basis, -S, [(S, S)]), sum_by_term(block, S * S)
    else:
        inputs = state["inputs"]
        seen = np.ones(inputs.shape) if state["seen"] is None else state["seen"]
        loss += float(np.vdot(inputs, seen * inputs))
        gradient, observed = S.T @ (seen * (S @ factor - inputs)), (S * S).T @ seen
    if readout is None:
        return loss, gradient, S.T @ S, observed, ()
    loss += float(np.square(label_misses(block, -1, S, readout)).sum())
    return loss, gradient, S.T @ S, observed, label_sums(block, -1, S)


def _class_sums(block: Block, n_classes: int) -> np.ndarray:
    members = block.state["codes"][:, None] == np.arange(n_classes)
    return transposed_times(known(block), members).astype(np.float64)


def _readout_sums(block: Block) -> tuple[np.ndarray, np.ndarray]:
    return label_sums(block, -1, block.state["weights"])


def _moments(block: Block, network: Network) -> tuple[np.ndarray, np.ndarray]:
    """SᵀS and the sums of S, where a weight that rests on few cells counts for little."""
    weights, seen = block.state["weights"], coverage(block, network, len(network.factors) - 1)
    if seen is not None:
        typical = ratio((seen * weights).sum(axis=0), seen.sum(axis=0))
        weights = typical + np.sqrt(seen) * (weights - typical)
    return weights.T @ weights, weights.sum(axis=0)


def _pooled_products(block: Block, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    pooled = pool(weights := block.state["weights"])
    return (weights * pooled).sum(axis=0), (pooled * pooled).sum(axis=0)


def _raise_inputs(block: Block, network: Network, pool: Pool | None) -> None:
    weights = block.state.pop("weights")
    block.state["inputs"] = weights if pool is None else pool(weights)
    block.state["seen"] = coverage(block, network, len(network.factors) - 1)
