"""Answers as the nonnegative numbers that a topic model can add up.

A topic model explains an answer as a sum of parts, so 0 must mean that no part is there.

- On a **symptom** scale, 0 is the lowest answer and 1 the highest. Where nearly everyone has some
  of a symptom, 0 is the answer at the lowest tenth: what all share tells no topic from another.
- On a **bipolar** scale neither end is absence. Reversed items are turned round, and what counts
  is how far an answer lies above the item's mean.

The kind of scale is told from the numbers alone, so codes and words give the same matrix.
"""

from collections import defaultdict

import numpy as np

from topictree.data.survey.answers import Answers
from topictree.data.survey.direction import correlations, has_opposites, wording_signs
from topictree.errors import InputError

_SHARED_LEVEL = 0.1  # the quantile that counts as absence
_BIPOLAR_SIZE = 0.4  # root mean square, about that of a common symptom on its 0 to 1 scale
_MOST_COMPARED = 3_000  # questions; the comparison takes memory by the square


def learn_coding(answers: list[Answers]) -> None:
    """Fill in each entry's `zero` and `unit`, and its direction and coding where they are blank."""
    rated = []
    for item in answers:
        entry = item.entry
        assert entry.scale is not None
        if entry.scale.kind in ("choices", "tick") or not len(item.given[0]):
            entry.direction, entry.coding = entry.direction or "forward", "symptom"
            low, high = entry.scale.low, entry.scale.high
            entry.zero, entry.unit = (
                (low, high - low) if entry.direction == "forward" else (high, low - high)
            )
        else:
            rated.append(item)
    if not all(item.entry.direction and item.entry.coding for item in rated):
        for item, reverse, bipolar in zip(rated, *_kinds(rated), strict=True):
            entry = item.entry
            entry.direction = entry.direction or ("reversed" if reverse else "forward")
            entry.coding = entry.coding or ("bipolar" if bipolar else "symptom")
    for item in rated:
        item.entry.zero, item.entry.unit = _zero_and_unit(item)


def coded_matrix(answers: list[Answers]) -> np.ndarray:
    """People × questions, with NaN where an answer is missing."""
    by_question = _spread(answers, [(a.entry.zero, a.entry.unit) for a in answers])
    matrix = np.empty(by_question.shape[::-1], dtype=np.float32)
    for start in range(0, len(matrix), 512):  # in strips that stay in the cache
        matrix[start : start + 512] = by_question[:, start : start + 512].T
    return matrix


def _spread(answers: list[Answers], codings: list[tuple[float, float]]) -> np.ndarray:
    """Questions × people: how many of its item's units each answer lies above its zero."""
    zeros, units = np.repeat(codings, [item.values.size for item in answers], axis=0).T
    coded = (np.concatenate([item.values for item in answers], axis=None) - zeros) / units
    if (coded > 1e30).any():
        raise InputError("A scale in the codebook is far too short for its answers. Correct it.")
    coded = (np.maximum(coded, 0) + 0.0).astype(np.float32)
    questions = [item for item in answers for _ in range(len(item.values))]
    out, start = np.empty((len(questions), len(answers[0].rows)), dtype=np.float32), 0
    for target, item in zip(out, questions, strict=True):
        coded[start:].take(item.rows, out=target, mode="clip")
        start += item.values.shape[1]
    return out


def _ends(item: Answers) -> tuple[float, float]:
    scale = item.entry.scale
    if scale and scale.kind != "amount":
        return scale.low, scale.high
    values, _ = item.given
    return values[0], (values[-1] if values[-1] > values[0] else values[0] + max(1, abs(values[0])))


def _zero_and_unit(item: Answers) -> tuple[float, float]:
    values, counts = item.given
    low, high = _ends(item)
    sign = -1 if item.entry.direction == "reversed" else 1
    if sign < 0:
        values, counts, low, high = -values[::-1], counts[::-1], -high, -low
    shares = counts / counts.sum()
    if values[0] == values[-1]:
        zero, unit = low, high - low
    elif item.entry.coding == "bipolar":
        zero = shares @ values
        unit = np.sqrt(shares @ np.maximum(values - zero, 0) ** 2) / _BIPOLAR_SIZE
    else:
        shared = values[np.searchsorted(counts.cumsum(), _SHARED_LEVEL * counts.sum())]
        zero = min(shared, values[values < values[-1]][-1])
        if item.entry.scale and item.entry.scale.kind == "amount":
            zero = low  # with no steps to stop at, a tenth of all answers would be cut off
        unit = high - zero
    return float(sign * zero), float(sign * unit)


def _kinds(rated: list[Answers]) -> tuple[np.ndarray, np.ndarray]:
    """Which items are reversed, and which are on bipolar scales."""
    n = len(rated)
    reverse, bipolar = np.zeros(n, dtype=bool), np.zeros(n, dtype=bool)
    mean, floor_excess = np.empty(n), np.empty(n)
    batteries = defaultdict(list)
    spans = []
    for i, item in enumerate(rated):
        low, high = _ends(item)
        values, counts = item.given
        n_answers = counts.sum()
        spans.append((low, high - low))
        mean[i] = (values @ counts / n_answers - low) / (high - low)
        n_levels = (
            high - low + 1 if item.entry.scale and item.entry.scale.kind != "amount" else np.inf
        )
        floor_excess[i] = counts[values == low].sum() / n_answers - 1 / max(n_levels, 2)
        batteries[n_levels].append(i)
    if n > _MOST_COMPARED or mean.max() < 0.4:
        return reverse, bipolar
    r, proven = correlations(_spread(rated, spans))

    # A symptom is absent in most people, so an item that most people rate high, and that runs
    # against the symptoms, asks about health: "I slept well".
    reverse = (mean > 0.55) & ((r * np.abs(r) * proven) @ (mean <= 0.5) < 0)

    # One questionnaire may use one scale for symptoms and for traits, so each item is judged by
    # the items that it goes with.
    closeness = r**2 + 0.1 * np.eye(n)
    floored = closeness @ floor_excess > 0.2 * closeness.sum(axis=1)
    for battery in batteries.values():
        items = np.array(battery)[~floored[battery]]
        pairs = np.ix_(items, items)
        if not has_opposites(r[pairs], proven[pairs]) or mean[items].mean() < 0.4:
            continue
        # Of two ways with as many items, the one that people agree with more is forward.
        turned = wording_signs(r[pairs], 1 + 0.1 * mean[items]) < 0
        if turned.mean() >= 0.1:
            reverse[items], bipolar[items] = turned, True
    return reverse, bipolar
