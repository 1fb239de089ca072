"""What a command says besides its result: progress, warnings and errors, on standard error."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from topictree.errors import InputError, MissingExtraError, Terminated

if TYPE_CHECKING:
    from rich.console import Console

_INTERRUPTED = 130


def terminal(**settings: Any) -> "Console":
    """A console that falls silent when its reader leaves, so that `fit | head` still saves."""
    from rich.console import Console

    class Lasting(Console):
        def on_broken_pipe(self) -> None:
            self.quiet = True
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), self.file.fileno())

    return Lasting(**settings)


def say(message: str, style: str = "") -> None:
    from topictree.views.printable import printable

    terminal(stderr=True).out(printable(message), style=style, highlight=False)


class _Progress(logging.Handler):
    """Shows the library's current step beside a spinner, on a terminal only."""

    def __init__(self) -> None:
        super().__init__()
        self.console = terminal(stderr=True)
        self.status = self.console.status("Starting")

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            say(record.getMessage(), "dim")
        elif record.getMessage():
            self.status.update(record.getMessage())
            if self.console.is_terminal:
                self.status.start()
        else:
            self.status.stop()


def _terminate(*_: Any) -> None:
    raise Terminated


@contextmanager
def reporting() -> Iterator[Any]:
    """Give the module of jobs, and turn what goes wrong in one into a line and an exit status."""
    logger, progress = logging.getLogger("topictree"), _Progress()
    try:
        with ExitStack() as stack:
            stack.callback(logger.setLevel, logger.level)
            stack.callback(logger.removeHandler, progress)
            stack.callback(progress.status.stop)
            stack.enter_context(warnings.catch_warnings())
            if threading.current_thread() is threading.main_thread():
                # So that a terminated job, like an interrupted one, removes its drafts.
                before = signal.signal(signal.SIGTERM, _terminate)
                stack.callback(signal.signal, signal.SIGTERM, before)
            logger.setLevel(logging.INFO)
            logger.addHandler(progress)
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}", "yellow")
            if hasattr(sys.stdout, "reconfigure"):
                sys.stdout.reconfigure(errors="replace")
            logger.info("Starting")
            yield import_module("topictree.cli.jobs")
    except KeyboardInterrupt:
        say("Stopped. No file was left half written.")
        raise typer.Exit(_INTERRUPTED) from None
    except BrokenPipeError:
        raise
    except (InputError, MissingExtraError, OSError, MemoryError) as error:
        say(f"Error: {_cause(error)}", "red")
        raise typer.Exit(1) from None


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Ask for fewer topics, or give fewer rows."
    if isinstance(error, OSError) and error.strerror:
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{where}. Earlier results are unchanged."
    return str(error)
