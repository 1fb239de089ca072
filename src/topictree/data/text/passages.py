"""Passages that many different documents repeat, such as signatures and disclaimers.

Their words always occur together, so they would make a perfect topic. A passage is found as a run
of common windows, each of `_WINDOW` words in a row.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from topictree.blocks.compiled import kernel
from topictree.data.text.tokens import Tokens, users_tokens

_WINDOW = 10
_FEWEST_DOCUMENTS, _LEAST_SHARE = 10, 0.002
_FEWEST_OWN_WORDS = 5  # with fewer, as in a retweet, the passage is the message
_BASE = np.uint64(0x9E3779B97F4A7C15)


class Passages:
    """Finds known passages, or any window of them, in documents."""

    def __init__(self, passages: Sequence[str]) -> None:
        windows = _windows(users_tokens(passages, str.split))
        self._windows = windows[windows > 0]

    def tokens_in(self, tokens: Tokens) -> np.ndarray:
        """The places of the tokens to leave out."""
        if len(self._windows) == 0:
            return np.empty(0, np.int64)
        covered = _covered(_places_of(self._windows, _windows(tokens)))
        repeated = np.diff(np.searchsorted(covered, tokens.starts))
        has_more = np.diff(tokens.starts) - repeated >= _FEWEST_OWN_WORDS
        return covered[np.repeat(has_more, repeated)]


def find_passages(sample: Tokens) -> list[str]:
    """The passages of these distinct documents, commonest first, with a space between words."""
    lengths, windows = np.diff(sample.starts), _windows(sample)
    least = max(_FEWEST_DOCUMENTS, int(_LEAST_SHARE * len(lengths)))
    ordered = np.sort(windows[windows > 0])
    frequent = ordered[least - 1 :][ordered[least - 1 :] == ordered[: 1 - least]]
    if len(frequent) == 0:
        return []
    places = _places_of(np.unique(frequent), windows)
    documents = pd.Series(np.searchsorted(sample.starts, places, "right"))
    places = places[documents.groupby(windows[places]).transform("nunique") >= least]
    repeated = np.diff(np.searchsorted(_covered(places), sample.starts))
    if len(places) == 0 or np.mean(2 * repeated > lengths) > 0.5:
        return []  # documents that are written from templates have nothing else to go by

    breaks = np.diff(places) > 1
    firsts, lasts = places[np.r_[True, breaks]], places[np.r_[breaks, True]]
    runs = pd.DataFrame({"first": firsts, "last": lasts})
    alike = runs.groupby([windows[firsts], windows[lasts], lasts - firsts])
    passages, seen = [], set[int]()
    for first, last in alike.first().to_numpy()[np.argsort(-alike.size(), kind="stable")]:
        if not seen.issuperset(own := windows[first : last + 1].tolist()):
            seen.update(own)
            passages.append(
                " ".join(sample.words[n] for n in sample.stream[first : last + _WINDOW])
            )
    return passages


def _windows(tokens: Tokens) -> np.ndarray:
    """A fingerprint of the window that starts at each token, or 0 where its document ends first."""
    words = pd.util.hash_array(np.array(tokens.words, object), categorize=False)
    windows = np.zeros(len(tokens.stream), np.uint64)
    _roll(words[tokens.stream], tokens.starts, windows)
    return windows


def _places_of(wanted: np.ndarray, windows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(pc.is_in(pa.array(windows), pa.array(wanted)))


def _covered(places: np.ndarray) -> np.ndarray:
    """The tokens of the windows that start at these places, in order."""
    sizes = np.minimum(np.diff(places, append=places[-1:] + _WINDOW), _WINDOW)
    return np.arange(sizes.sum()) + np.repeat(places - np.cumsum(sizes) + sizes, sizes)


@kernel
def _roll(words: np.ndarray, starts: np.ndarray, windows: np.ndarray) -> None:
    for document in range(len(starts) - 1):
        for first in range(starts[document], starts[document + 1] - _WINDOW + 1):
            mixed = np.uint64(0)
            for offset in range(_WINDOW):
                mixed = mixed * _BASE + words[np.uint64(first + offset)]
            windows[first] = mixed
