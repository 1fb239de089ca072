"""Blocks that live elsewhere: on disk, or on the workers of a cluster."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from topictree.blocks.matrix import Block, Blocks, Outline, Result, Span, kept_rows


@dataclass(frozen=True)
class Order:
    """One step to run on some blocks of one stored matrix."""

    matrix: int
    spans: Sequence[Span]
    step: Callable[..., Any]
    shared: tuple[Any, ...]
    summed: bool = False
    into: int | None = None  # store the results as this matrix, and give their outlines
    own: dict[int, Any] | None = None  # one more argument for each part
    recorded: bool = True  # whether recovery from a fault needs it


class Place:
    """Where blocks and their state are kept. Matrices are numbered in the order of their making."""

    memory: int  # bytes that this process may use
    spare: float  # how many of them may hold per-row state, which is else written after each step
    width: int  # how many blocks it works on at once

    def __init__(self) -> None:
        self.numbers = count()
        self.dropped: list[int] = []  # matrices that nothing refers to any more

    def hold(self, parts: Iterable[Any]) -> "StoredBlocks":
        """Take in the parts one by one, each as a block."""
        matrix = next(self.numbers)
        return StoredBlocks(self, matrix, dict(enumerate(self.store(matrix, parts))))

    def store(self, matrix: int, parts: Iterable[Any]) -> list[Outline]:
        raise NotImplementedError

    def run(self, order: Order) -> Any:
        """The step's results in the order of the spans, or their sum."""
        raise NotImplementedError

    def take_dropped(self) -> list[int]:
        return [self.dropped.pop() for _ in range(len(self.dropped))]


class StoredBlocks(Blocks):
    def __init__(self, place: Place, matrix: int, outlines: dict[int, Outline]) -> None:
        self.place, self._matrix, parts = place, matrix, list(outlines)
        spans = self._lay_out(list(outlines.values()))
        self.spans = [span._replace(part=parts[span.part]) for span in spans]
        weakref.finalize(self, place.dropped.append, matrix)

    @property
    def n_blocks(self) -> int:
        return len(self.spans)

    def each(self, step: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        for first in range(0, len(self.spans), self.place.width):
            spans = self.spans[first : first + self.place.width]
            yield from self.place.run(Order(self._matrix, spans, step, shared, recorded=False))

    def map(self, step: Callable[..., Result], *shared: Any) -> list[Result]:
        return self._run(step, shared)

    def sum(self, step: Callable[..., Result], *shared: Any) -> Result:
        return self._run(step, shared, summed=True)

    def stack(self, step: Callable[..., np.ndarray], *shared: Any) -> np.ndarray:
        return np.concatenate(self.map(step, *shared))

    def derived(self, step: Callable[..., Any], *shared: Any) -> "StoredBlocks":
        matrix = next(self.place.numbers)
        pairs = zip(self.spans, self._run(step, shared, into=matrix), strict=True)
        return StoredBlocks(self.place, matrix, {span.part: made for span, made in pairs})

    def __getitem__(self, kept: np.ndarray) -> "StoredBlocks":
        self.attach("kept", kept)
        return self.derived(kept_rows)

    def attach(self, name: str, values: np.ndarray) -> None:
        own = {part: values[first : first + n_rows] for part, first, n_rows in self.spans}
        self._run(_attach, (name,), own=own)

    def _run(self, step: Callable[..., Any], shared: tuple[Any, ...], **how: Any) -> Any:
        return self.place.run(Order(self._matrix, self.spans, step, shared, **how))


def _attach(block: Block, name: str, values: np.ndarray) -> None:
    block.state[name] = values.copy()
