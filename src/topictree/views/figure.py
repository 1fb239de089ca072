"""A chart that shows in a notebook and saves to a file, with no browser and no network."""

import json
import os
import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

from topictree.atomic import replacing
from topictree.errors import InputError

Spec = dict[str, Any]

_PRINT_PPI, _SCREEN_PPI, _RENDERER_PPI = 300, 96, 72
_MOST_PIXELS = 40e6  # beyond this a PNG is slow to make, and many viewers refuse it


def chart(name: str) -> Spec:
    """A fresh copy of one of the Vega-Lite definitions in `charts/`."""
    return json.loads((files("topictree.views") / "charts" / f"{name}.json").read_bytes())


def converter() -> Any:
    """The module vl_convert. In a fork of a process that has used it, a call would never return."""
    if _first_user() != os.getpid():
        raise RuntimeError(
            "A process forked after a figure was drawn cannot draw one. Return the Figure and "
            "save it in the main process, or start workers with the 'spawn' method."
        )
    return import_module("vl_convert")


@cache
def _first_user() -> int:
    return os.getpid()


@dataclass(frozen=True, repr=False)
class Figure:
    """One figure. It displays itself in a notebook.

    Attributes
    ----------
    spec : dict
        Its Vega-Lite definition, data included. Change it before saving to restyle the figure.
    """

    spec: Spec

    def __post_init__(self) -> None:
        self.spec.setdefault("config", chart("theme"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .png (at 300 dots an inch, or fewer if it is huge), .svg or .pdf file."""
        path = Path(path).expanduser()
        match path.suffix.lower():
            case ".png":
                content = _png(self.to_svg())
            case ".svg":
                content = self.to_svg().encode()
            case ".pdf":
                content = converter().svg_to_pdf(self.to_svg())
            case _:
                raise InputError(f"Cannot save {path.name}. End the name in .png, .svg or .pdf.")
        with replacing([path]) as (draft,):
            draft.write_bytes(content)

    def to_svg(self) -> str:
        """The figure as SVG text."""
        return converter().vegalite_to_svg(self.spec, allowed_base_urls=[])

    def __repr__(self) -> str:
        return f"<Figure: {self.spec['description']} Use .save(path) to write it.>"

    def _repr_svg_(self) -> str:
        return self.to_svg()


def _png(svg: str) -> bytes:
    width, height = map(float, re.findall(r'viewBox="0 0 (\S+) ([^"]+)"', svg)[0])
    ppi = min(_PRINT_PPI, _SCREEN_PPI * (_MOST_PIXELS / (width * height)) ** 0.5)
    return converter().svg_to_png(svg, scale=_RENDERER_PPI / _SCREEN_PPI, ppi=ppi)
