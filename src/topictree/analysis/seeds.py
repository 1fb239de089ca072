"""Seed words: the topics that a user expects."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from topictree.data.encoding import Encoding
from topictree.data.text.tokens import as_term
from topictree.errors import InputError, warn

SeedWords = Mapping[str, Iterable[str]] | Iterable[Iterable[str]] | None
_MOST_EXPLAINED = 8


class MissingSeedWarning(UserWarning):
    """A seed word is not among the terms."""


class Seed(NamedTuple):
    name: str  # "" if it has none
    words: list[str]


def as_seeds(given: Any) -> list[Seed]:
    """Lists of words, or a mapping from names to them. A lone string is a list of one."""
    if given is None:
        return []
    usage = InputError(
        "seed_words needs a list of words for each topic, such as [['tax', 'budget'], ['navy']], "
        "or a dict from topic names to such lists."
    )
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise usage
    seeds = []
    for name, words in given.items() if isinstance(given, Mapping) else (("", w) for w in given):
        words = (
            list(words) if isinstance(words, Iterable) and not isinstance(words, str) else [words]
        )
        if not words or not all(isinstance(word, str) for word in words):
            raise usage
        seeds.append(Seed(str(name), words))
    return seeds


def seed_columns(seeds: list[Seed], encoding: Encoding) -> list[tuple[str, list[int]]]:
    """The name and the columns of each seeded topic that has a known word."""
    if not seeds:
        return []
    parts_of = encoding.parts
    column = {
        as_term(term): number
        for terms in (encoding.labels, encoding.terms)
        for number, term in enumerate(terms)
        if len(parts_of[number]) == 1
    }
    found: list[tuple[str, list[int]]] = []
    missing, lost = [], 0
    for name, words in seeds:
        columns: dict[int, None] = {}
        for word in words:
            term = as_term(word)
            whole = term in column or encoding.vocabulary is None
            parts = [term] if whole else term.split()  # a phrase seeds by its words
            known = [column[part] for part in parts if part in column]
            columns |= dict.fromkeys(known)
            missing += [word] * (not known)
        if any(set(columns) == set(other) for _, other in found):
            raise InputError(f"Two topics have the same seeds, {words}. Give each its own.")
        if columns:
            found.append((name, list(columns)))
        lost += not columns
    if missing:
        message = f"Not among the terms, so not used as seeds: {_explained(missing, column)}."
        if not found:
            raise InputError(f"{message} Give words that the data uses, other than stop words.")
        message += f" That leaves {lost} of the {len(seeds)} topics unseeded." * bool(lost)
        warn(message, MissingSeedWarning)
    return found


def _explained(missing: list[str], terms: Iterable[str]) -> str:
    near = [get_close_matches(as_term(word), terms, 1, 0.8) for word in missing[:_MOST_EXPLAINED]]
    hints = [f" (did you mean {close[0]!r}?)" if close else "" for close in near]
    hints += [""] * (len(missing) - len(hints))
    return ", ".join(repr(word) + hint for word, hint in zip(missing, hints, strict=True))
