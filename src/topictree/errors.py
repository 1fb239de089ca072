"""Errors that a user can act on."""

import warnings
from collections.abc import Collection
from importlib import import_module
from inspect import currentframe
from itertools import takewhile
from math import inf
from numbers import Integral, Real
from traceback import walk_stack
from types import ModuleType
from typing import Any

_BETWEEN = "topictree", "contextlib", "sklearn"  # the packages between a user's call and ours


class InputError(ValueError):
    """The data or an argument cannot be used. The message is one line that says what to do."""


class MissingExtraError(ImportError):
    """A feature needs an optional dependency."""


class Terminated(KeyboardInterrupt):
    """The system, and not the user, ended the work, so its checkpoint is kept."""


def whole_number(value: Any, name: str, least: int = 1) -> int:
    """The argument, or an error that names it."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def nonnegative(value: Any, name: str, most: float = inf) -> float:
    """The same for a finite number."""
    if not (isinstance(value, Real) and 0 <= float(value) <= most and value != inf):
        end = "up" if most == inf else f"to {most:g}"
        raise InputError(f"{name} must be a number from 0 {end}, not {value!r}.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points to the user's own line."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    level = 1 + len(list(takewhile(lambda name: name.partition(".")[0] in _BETWEEN, callers)))
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the package {module}. Install topictree with its '{extra}' extra: "
            f'pip install ".[{extra}]" in a clone of topictree.'
        ) from error
