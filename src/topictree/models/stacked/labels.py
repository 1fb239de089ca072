"""Labels: reading them, letting them guide a layer, and predicting them from weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.utils.extmath import row_norms

from topictree.blocks import Block, Blocks
from topictree.errors import InputError
from topictree.models.flat.missing import gaps, known
from topictree.models.scaling import ratio
from topictree.models.stacked.network import Network, Solver, all_weights

MOST_CLASSES = 1_000
_RIDGE = 2.0


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them or -1.

    A row is unlabelled if it has -1, None, NaN or a blank string.
    """
    values = np.asarray(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"Give one label for each of the {n_rows:,} rows, not {values.shape}.")
    codes, found = pd.factorize(values.ravel())
    real = ~np.isin(np.strings.strip(found.astype(str)), ["", "-1", "-1.0"])
    names = np.array(found[real].tolist())
    if names.dtype == object:
        names = names.astype(str)
    if names.dtype.kind == "f" and np.any(names != np.round(names)):
        raise InputError("Labels must be classes, not continuous values. Group them into classes.")
    classes, places = np.unique(names, return_inverse=True)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The labels have {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check that they are not IDs."
        )
    lookup = np.full(len(found) + 1, -1)
    lookup[:-1][real] = places
    return classes, lookup[codes]


def add_targets(block: Block, n_classes: int, strength: float) -> None:
    """Keep the next layer's targets Y: one-hot, and growing with the row, as its weights do."""
    codes, found = block.state["codes"], gaps(block)
    rows = np.flatnonzero(codes >= 0)
    lengths = row_norms(known(block), squared=True)
    if found is not None:
        lengths = ratio(lengths, found.observed.mean(axis=1))
    targets = np.zeros((len(rows), n_classes))
    targets[np.arange(len(rows)), codes[rows]] = np.sqrt(strength * lengths[rows])
    block.state["labelled"] = rows
    block.state.setdefault("targets", []).append(targets)


def label_sums(block: Block, layer: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """SᵀS and SᵀY over the labelled rows, which are the normal equations of the readout B."""
    labelled = weights[block.state["labelled"]]
    return labelled.T @ labelled, labelled.T @ block.state["targets"][layer]


def label_misses(block: Block, layer: int, weights: np.ndarray, readout: np.ndarray) -> np.ndarray:
    """SB − Y over the labelled rows."""
    return weights[block.state["labelled"]] @ readout - block.state["targets"][layer]


def guided(block: Block, layer: int, solve: Solver, readout: np.ndarray) -> Solver:
    """A solver whose labelled rows also minimize ‖y − s·readout‖², as in semi-supervised NMF."""
    rows, targets = block.state["labelled"], block.state["targets"][layer]
    others = np.flatnonzero(block.state["codes"] < 0)

    def solve_guided(gram: np.ndarray, rhs: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        weights = np.zeros(rhs.shape) if start is None else start.copy()
        for part, more, pull in (others, 0, 0), (rows, readout @ readout.T, targets @ readout.T):
            if len(part):
                own = gram if gram.ndim == 2 else gram[part]
                weights[part] = solve(own + more, rhs[part] + pull, weights[part])
        return weights

    return solve_guided


class Classifier(NamedTuple):
    """Multinomial logistic regression on a row's weights at every level."""

    coef: np.ndarray  # classes × topics of all levels, from the top level down
    intercept: np.ndarray


def fit_classifier(blocks: Blocks, network: Network, n_classes: int) -> Classifier:
    """Fit it to the weights that `transform` gives the labelled rows, which see no label."""
    count, sums, squares = blocks.sum(_keep_features, network)
    mean = sums / count
    # One scale for all topics, so that the ridge doesn't magnify a topic that is mostly noise.
    spread = np.sqrt(max(np.mean(squares / count - mean**2), 1e-12 * np.mean(mean**2))) or 1.0

    def unpack(flat: np.ndarray) -> Classifier:
        table = flat.reshape(n_classes, -1)
        coef = table[:, 1:] / spread
        return Classifier(coef, table[:, 0] - coef @ mean)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        loss, of_coef, of_intercept = blocks.sum(_cross_entropy, unpack(flat))
        slopes = flat.reshape(n_classes, -1)[:, 1:]
        of_slopes = (of_coef - np.outer(of_intercept, mean)) / spread + _RIDGE * slopes
        loss += _RIDGE / 2 * np.vdot(slopes, slopes)
        return loss / count, np.column_stack([of_intercept, of_slopes]).ravel() / count

    start = np.zeros(n_classes * (len(mean) + 1))
    return unpack(optimize.minimize(objective, start, jac=True, method="L-BFGS-B").x)


def class_probabilities(block: Block, network: Network, classifier: Classifier) -> np.ndarray:
    scores = all_weights(block, network) @ classifier.coef.T + classifier.intercept
    return special.softmax(scores, axis=1)


def _keep_features(block: Block, network: Network) -> tuple[int, np.ndarray, np.ndarray]:
    block.state["features"] = features = all_weights(block, network)[block.state["codes"] >= 0]
    return len(features), features.sum(axis=0), np.square(features).sum(axis=0)


def _cross_entropy(block: Block, classifier: Classifier) -> tuple[float, np.ndarray, np.ndarray]:
    features, codes = block.state["features"], block.state["codes"]
    right = np.arange(len(features)), codes[codes >= 0]
    logs = special.log_softmax(features @ classifier.coef.T + classifier.intercept, axis=1)
    misses = np.exp(logs)
    misses[right] -= 1
    return -float(logs[right].sum()), misses.T @ features, misses.sum(axis=0)
