"""How kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorize. NaN and infinity keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_KEPT = "Compiling the code for this kind of job. It takes some seconds, and is kept for next time."
_NOT_KEPT = (
    "Compiling takes some seconds on every run, since no folder can keep the code. "
    "Set NUMBA_CACHE_DIR to a writable one."
)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, once per install."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        # No folder is writable. A shared temporary one would run whatever another user put there.
        _NOTICE.message = _NOT_KEPT
        return cast(Function, numba.njit(**_OPTIONS)(function))


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call. It has no Python entry, so it compiles sooner."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Says once why the first run is slow. Numba sends no event when it loads from its cache."""

    message = _KEPT
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("topictree."):
            self.given = True
            logging.getLogger("topictree").warning(self.message)

    def on_end(self, ended: event.Event) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
