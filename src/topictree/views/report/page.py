"""The report's template, style, scripts and data, joined into one page."""

import json
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template

from platformdirs import user_cache_path

from topictree.analysis.fitted import Fitted
from topictree.atomic import replacing
from topictree.views.figure import converter
from topictree.views.report.content import Findings, report_content
from topictree.views.terminal import tree_text

_SCRIPTS = "parts.js", "tree.js", "overview.js", "topic.js", "search.js", "main.js"


def write_report(fitted: Fitted, findings: Findings, path: Path) -> None:
    path.write_bytes(_page(fitted, findings).encode("utf-8", "replace"))


def _page(fitted: Fitted, findings: Findings) -> str:
    content = report_content(fitted, findings)
    data = json.dumps(content, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    library, script = charting_library(), "\n".join(map(_asset, _SCRIPTS))
    return Template(_asset("report.html")).substitute(
        title=escape(content["title"]),
        facts=escape(content["facts"]),
        plain_tree=escape(tree_text(fitted.hierarchy)),
        style=_asset("report.css"),
        data=data.replace("<", r"\u003c"),  # so that no text can end its script element
        library=library,
        script=script,
        hashes=" ".join(map(_hash, (library, script))),
    )


def charting_library() -> str:
    """Vega, Vega-Lite and Vega-Embed as one script. Bundling takes seconds, so it is kept."""
    kept = user_cache_path("topictree", False) / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text("utf-8")
    bundle = converter().javascript_bundle()
    with suppress(OSError), replacing([kept]) as (draft,):
        draft.write_text(bundle, "utf-8")
    return bundle


def _asset(name: str) -> str:
    return (files("topictree.views.report") / name).read_text("utf-8")


def _hash(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
