"""What each command does."""

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
from rich.console import Console
from rich.table import Table
from rich.text import Text

from topictree.analysis.fitted import progress
from topictree.analysis.seeds import SeedWords
from topictree.analysis.tables import Rows
from topictree.atomic import replacing
from topictree.blocks.memory import memory_budget
from topictree.cli.console import say, terminal
from topictree.cli.curve import curve_lines
from topictree.cli.results import Wanted, result_tables, rounded
from topictree.cli.room import Room
from topictree.data.dataset import Dataset, as_dataset, infer_codebook
from topictree.data.demo import state_of_the_union
from topictree.data.readers.files import expanded
from topictree.data.spreadsheet import write_csv
from topictree.data.stream import Stream
from topictree.errors import InputError
from topictree.models.base import check_levels
from topictree.tree import TopicTree, load
from topictree.tree.pictures import Designs
from topictree.views.printable import printable
from topictree.views.report.page import write_report
from topictree.views.terminal import tree_lines
from topictree.wording import counted

_COMPARISON = "matches.csv", "moves.csv", "comparison.svg"
_RESULTS = (
    *("model.topictree", "topics.csv", "documents.csv", "questions.csv", "levels.csv"),
    *("groups.csv", "differences.csv", "time.csv", "report.html", *_COMPARISON),
)
_PIPE_WIDTH = 120


def new_model(
    levels: str | None, stop_words: list[str], seed_words: list[str], **settings: Any
) -> TopicTree:
    dropped = [word for given in stop_words for word in _words(_contents(given))]
    return TopicTree(_sizes(levels), seed_words=_seeds(seed_words), stop_words=dropped, **settings)


def demo(survey: bool, levels: str | None, out: Path | None, force: bool) -> None:
    _check_folder(out, force)
    if survey:
        from topictree.data.survey.simulated import simulate_study

        say("A simulated symptom survey. No patient in it is real.")
        table = simulate_study(random_state=0).table
        dataset = as_dataset(table, id="patient_id", keep_out="status")
        wanted = Wanted(group="status")
    else:
        say("The paragraphs of the State of the Union addresses, since 1790.")
        dataset = state_of_the_union()
        wanted = Wanted(group="party", time="year", clusters="year")  # a year is one address
    _fit(new_model(levels or ("4,12" if survey else "6,24"), [], []), dataset, None, wanted, out)


def fit(
    model: TopicTree,
    paths: list[Path],
    room: Room,
    label: str | None,
    wanted: Wanted,
    out: Path | None,
    force: bool,
    **reading: Any,
) -> None:
    _check_folder(out, force, paths := expanded(paths))
    progress.info("Reading")
    keep_out = wanted.columns + ([label] if label else [])
    with memory_budget(room.budget):
        _fit(model, room.open(paths, keep_out=keep_out, **reading), label, wanted, out)


def show(path: Path) -> None:
    _print_tree(load(path))


def apply(
    model_path: Path,
    paths: list[Path],
    room: Room,
    out: Path | None,
    force: bool,
    text: Any,
    **reading: Any,
) -> None:
    paths = expanded(paths)
    if out is not None:
        out = out if out.suffix.lower() == ".csv" else out / "documents.csv"
        _check_files([out], force, paths)
    model = load(model_path)
    data = _read_for(model, paths, room, text, reading)
    progress.info("Weighing each row")
    if out is None:
        _write_documents(model, data, sys.stdout.buffer)
    else:
        _write({out: partial(_write_documents, model, data)})


def report(
    model_path: Path,
    paths: list[Path],
    wanted: Wanted,
    out: Path | None,
    force: bool,
    text: Any,
    **reading: Any,
) -> None:
    out = out or (model_path if model_path.is_dir() else model_path.parent)
    out = out if out.suffix.lower() in (".html", ".htm") else out / "report.html"
    paths = paths and expanded(paths)
    if not paths and wanted.columns:
        raise InputError("A saved model holds no rows. Give INPUT to compare groups or times.")
    model = load(model_path)
    _check_files([out], force, paths)
    rows = _rows_for(model, paths, wanted, text, reading) if paths else None
    _write({out: lambda draft: model.report(draft, rows, **asdict(wanted))})


def compare(
    model_path: Path,
    paths: list[Path],
    wanted: Wanted,
    between: tuple[str, str] | None,
    splits: int,
    out: Path | None,
    force: bool,
    text: Any,
    **reading: Any,
) -> None:
    files = [out / name for name in _COMPARISON] if out else []
    _check_files(files, force, paths := expanded(paths))
    model = load(model_path)
    rows = _rows_for(model, paths, wanted, text, reading)
    trees = model.compare_trees(
        wanted.group, rows, between=between, clusters=wanted.clusters, n_splits=splits
    )
    _stdout().out(repr(trees), highlight=False)
    if files:
        tables = [partial(write_csv, rounded(table)) for table in (trees.topics, trees.terms)]
        _write(dict(zip(files, [*tables, trees.plot().save], strict=True)))


def inspect(path: Path, dictionary: Path | None, out: Path | None, force: bool) -> None:
    _check_files([out] if out else [], force, [path])
    progress.info("Reading")
    codebook = infer_codebook(path, dictionary=dictionary)
    frame = codebook.to_frame().drop(columns=["coding", "answers seen"])
    frame = frame.loc[:, (frame != "").any()]
    table = Table(*frame.columns, box=None, pad_edge=False)
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(printable(cell), overflow="fold") for cell in row))
    _stdout().print(table)
    if out is not None:
        _write({out: codebook.to_csv})


def _fit(
    model: TopicTree, data: Dataset | Stream, label: str | None, wanted: Wanted, out: Path | None
) -> None:
    _say_notes(data)
    # A column that cannot be used is refused before the fit, not after it.
    if isinstance(data, Dataset):
        designs = wanted.designs(data)
    else:  # a stream's first rows may all be of one group or day
        designs = None
        for name in wanted.columns:
            data.head.column(name)
    with model.fitting(data, label):
        _give_results(model, designs or wanted.designs(model.rows().dataset), wanted.excerpts, out)


def _give_results(model: TopicTree, designs: Designs, excerpts: bool, out: Path | None) -> None:
    progress.info("")
    for line in curve_lines(model.level_choice_) if model.level_choice_ else ():
        say(line)
    _print_tree(model)
    say(_summary(model))
    if len(model.rows().dataset) < model.fitted.n_rows:
        _say_sampled(model.rows())
    if out is None:
        _say_unplaced(sum(map(_count_unplaced, model.iter_document_info())))
        say("Nothing was saved. Add --out DIR to keep the model, its tables and the report.")
        return
    findings = model.findings(model.rows(), designs, excerpts)
    tables = result_tables(model, designs, findings)
    writers: dict[str, Callable[[Path], Any]] = {
        "model.topictree": model.save,
        **{name: partial(write_csv, table) for name, table in tables.items()},
        "documents.csv": partial(_write_documents, model, None),
        "report.html": partial(write_report, model.fitted, findings),
    }
    # Tables that an earlier fit left would belie this one. Elsewhere such a name is the user's own.
    earlier = _RESULTS if (out / "model.topictree").exists() else ()
    _write({out / name: writer for name, writer in writers.items()})
    for stale in set(earlier) - set(writers):
        (out / stale).unlink(missing_ok=True)


def _rows_for(
    model: TopicTree, paths: list[Path], wanted: Wanted, text: Any, reading: dict[str, Any]
) -> Rows:
    data = _read_for(model, paths, Room(), text, reading | {"keep_out": wanted.columns})
    progress.info("Weighing each row")
    rows = model.rows(data)
    if isinstance(data, Stream):
        _say_sampled(rows)
    return rows


def _read_for(
    model: TopicTree, paths: list[Path], room: Room, text: Any, reading: dict[str, Any]
) -> Dataset | Stream:
    progress.info("Reading")
    encoding = model.fitted.encoding
    if encoding.text_columns and not text:
        # With the fitted text columns where the file has them, and else with its evident one.
        try:
            data = room.open(paths, text=encoding.text_columns, **reading)
        except InputError:
            data = room.open(paths, **reading)
    else:
        data = room.open(paths, text=text, codebook=encoding.codebook, **reading)
    _say_notes(data)
    return data


def _sizes(levels: str | None) -> Any:
    if levels is None:
        return None
    words = re.split(r"[,;\s]+", levels.strip(", ").lower())
    if words == ["auto"]:
        return "auto"
    if not all(word.isdecimal() for word in words):
        raise InputError(f"--levels takes auto or numbers, such as 4,14, not {levels!r}.")
    return check_levels([int(word) for word in words])


def _seeds(given: list[str]) -> SeedWords:
    """A topic for each line. Where some have names, the others are named by their words."""
    lines = [line for each in given for line in _contents(each).splitlines() if _words(line)]
    seeds = [(name.strip(), _words(words)) for name, _, words in (s.rpartition(":") for s in lines)]
    if not any(name for name, _ in seeds):
        return [words for _, words in seeds] or None
    named: dict[str, list[str]] = {}
    for name, words in seeds:
        named.setdefault(name or ", ".join(words), []).extend(words)
    return named


def _contents(given: str) -> str:
    """An option's own text, or that of the file that it names."""
    # A mistyped file name must not pass for a word.
    is_file = len(given) < 250 and (
        given.lower().endswith((".txt", ".csv")) or Path(given).is_file()
    )
    return Path(given).read_text("utf-8-sig", "replace") if is_file else given


def _words(text: str) -> list[str]:
    return [word.strip() for word in re.split(r"[,;\t\n，、]", text) if word.strip()]


def _summary(model: TopicTree) -> str:
    encoding = model.fitted.encoding
    row, term = ("document", "term") if encoding.counts_words else ("row", "question")
    sizes = f"{counted(model.fitted.n_rows, row)}, {counted(len(encoding.terms), term)}"
    if encoding.vocabulary is not None:
        sizes += f" (stop words: {', '.join(encoding.vocabulary.languages)})"
    summary = f"{sizes}. Method: {model.fitted.method}."
    if passages := model.passages_:
        summary += f" Left out {counted(len(passages), 'repeated passage')}: '{passages[0][:50]}…'"
    return summary


def _say_notes(data: Dataset | Stream) -> None:
    for note in (data.head if isinstance(data, Stream) else data).notes:
        say(note)
    if isinstance(data, Stream):
        say("Streaming the documents" + ("." if data.cluster is None else " to the cluster."))


def _say_sampled(rows: Rows) -> None:
    sample = counted(len(rows.dataset), "document")
    say(f"Examples, coherence and comparisons use a random sample of {sample}.")


def _count_unplaced(documents: pd.DataFrame) -> int:
    return int(np.count_nonzero(documents["topic"].isna()))


def _say_unplaced(unplaced: int) -> None:
    if unplaced:
        say(f"No topic for {counted(unplaced, 'row')}: empty, or with no known word or symptom.")


def _stdout() -> Console:
    progress.info("")
    return terminal(width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def _print_tree(model: TopicTree) -> None:
    console = _stdout()
    for line in tree_lines(model.fitted.hierarchy, console.width):
        console.print(line, soft_wrap=True)


def _write_documents(model: TopicTree, data: Any, target: Path | BinaryIO) -> None:
    """The table of the fitted rows or of `data`, a part at a time."""
    unplaced = 0
    with ExitStack() as stack:
        file = stack.enter_context(target.open("wb")) if isinstance(target, Path) else target
        for number, table in enumerate(map(rounded, model.iter_document_info(data))):
            unplaced += _count_unplaced(table)
            if file.isatty():
                progress.info("")
                table = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
            write_csv(table, file, continued=number > 0)
    _say_unplaced(unplaced)


def _write(writers: dict[Path, Callable[[Path], Any]]) -> None:
    progress.info("Writing the results")
    with replacing(list(writers)) as drafts:
        for writer, draft in zip(writers.values(), drafts, strict=True):
            writer(draft)
    progress.info("")
    first, *others = writers
    say(f"Wrote {', '.join([str(first), *(path.name for path in others)])}.")


def _check_folder(out: Path | None, force: bool, sources: Sequence[Path] = ()) -> None:
    if out is not None:
        _check_files([out / name for name in _RESULTS], force, sources)


def _check_files(paths: list[Path], force: bool, sources: Sequence[Path]) -> None:
    """Refuse before the work, not after it."""
    for path in paths:
        if blocker := next((up for up in path.parents if up.is_file()), None):
            raise InputError(f"{blocker} is a file, not a folder. Give another --out.")
        if not path.exists():
            continue
        if source := next((s for s in sources if s.exists() and path.samefile(s)), None):
            raise InputError(f"The results would replace the input, {source}. Give another --out.")
        if not force:
            raise InputError(f"{path} exists. Give another --out, or add --force to replace it.")
