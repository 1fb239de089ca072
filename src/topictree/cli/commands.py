"""The commands and their options. The work is imported only when one runs, so help is instant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from topictree.cli.console import reporting

app = typer.Typer(
    help="Find the topics of documents or of a survey, and how they nest.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Input = Annotated[
    Path, Argument(metavar="INPUT", help="A table, a file or folder of texts, or a bag of words.")
]
Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...",
        help="A table, a file or folder of texts, or a bag of words. Several files, or a pattern "
        "such as 'news/*.jsonl.gz', are read as one.",
    ),
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="The most memory to use, such as 2GB. Documents that need more are streamed. "
        "[default: what is free]",
    ),
]
Scratch = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Stream the documents through this folder. "
        "[default: TMPDIR or /var/tmp, if they must be streamed]",
    ),
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the documents on this Dask scheduler's workers."),
]
Model = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, or the folder that holds it.")
]
Texts = Annotated[
    list[str] | None,
    Option("--text", metavar="COLUMN", help="A column of documents. Repeat it to join several."),
]
Id = Annotated[
    str | None, Option("--id", metavar="COLUMN", help="The column that names rows in the results.")
]
Levels = Annotated[
    str | None,
    Option(
        metavar="4,14",
        help="The number of topics at each level, or auto to choose them from the content. "
        "[default: by the data's size]",
    ),
]
Folder = Annotated[
    Path | None, Option(metavar="DIR", help="The folder for the model, the tables and the report.")
]
Vocabulary = Annotated[
    Path | None, Option(metavar="FILE", help="The words of a bag-of-words file, one a line.")
]
Dictionary = Annotated[
    Path | None, Option(metavar="FILE", help="The data dictionary of a REDCap export.")
]
Group = Annotated[str | None, Option(metavar="COLUMN", help="Compare the topics between groups.")]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="Follow the topics over years, numbers or dates.")
]
Weights = Annotated[
    str | None, Option(metavar="COLUMN", help="Sampling weights, for --group and --time.")
]
ClusterBy = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Marks rows that are not independent, such as one person's."),
]
NoExcerpts = Annotated[
    bool, Option("--no-excerpts", help="Leave the documents' text out of the report.")
]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same tree.")]
Force = Annotated[bool, Option("--force", help="Replace earlier results.")]


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"topictree {version('topictree')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    survey: Annotated[bool, Option("--survey", help="Use a simulated symptom survey.")] = False,
    levels: Levels = None,
    out: Folder = None,
    force: Force = False,
) -> None:
    """Find the themes of the State of the Union addresses."""
    with reporting() as jobs:
        jobs.demo(survey, levels, out, force)


@app.command()
def fit(
    inputs: Inputs,
    text: Texts = None,
    id: Id = None,
    levels: Levels = None,
    out: Folder = None,
    method: Annotated[
        str, Option(metavar="NAME", help="auto, anchor, neural, sequential or deep.")
    ] = "auto",
    label: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Labels that guide the topics. An empty cell is unlabelled."),
    ] = None,
    seed_words: Annotated[
        list[str] | None,
        Option(
            metavar="WORDS",
            help="The words of a topic that you expect, as 'tax,budget' or 'Money: tax,budget'. "
            "Repeat it for each topic, or give a file with a line for each.",
        ),
    ] = None,
    group: Group = None,
    time: Time = None,
    weights: Weights = None,
    cluster_by: ClusterBy = None,
    no_excerpts: NoExcerpts = False,
    stop_words: Annotated[
        list[str] | None,
        Option(metavar="WORDS", help="More words to drop, with commas between, or a file of them."),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The stop words' language. [default: detected]")
    ] = None,
    codebook: Annotated[
        Path | None, Option(metavar="FILE", help="How to read a survey: see `inspect`.")
    ] = None,
    dictionary: Dictionary = None,
    vocabulary: Vocabulary = None,
    memory: Memory = None,
    scratch: Scratch = None,
    cluster: Cluster = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Find the topics in a file, print their tree, and save the results."""
    with reporting() as jobs:
        settings = {"method": method, "language": language, "random_state": seed}
        model = jobs.new_model(levels, stop_words or [], seed_words or [], **settings)
        wanted = jobs.Wanted(group, time, weights, cluster_by, not no_excerpts)
        reading = {"codebook": codebook, "dictionary": dictionary, "vocabulary": vocabulary}
        room = jobs.Room(memory, scratch, cluster)
        jobs.fit(model, inputs, room, label, wanted, out, force, text=text, id=id, **reading)


@app.command()
def show(model: Model) -> None:
    """Print a saved model's tree."""
    with reporting() as jobs:
        jobs.show(model)


@app.command()
def apply(
    model: Model,
    inputs: Inputs,
    text: Texts = None,
    id: Id = None,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="A .csv file, or a folder. [default: standard output]"),
    ] = None,
    dictionary: Dictionary = None,
    vocabulary: Vocabulary = None,
    memory: Memory = None,
    cluster: Cluster = None,
    force: Force = False,
) -> None:
    """Find a saved model's topics in new documents or answers."""
    with reporting() as jobs:
        reading = {"id": id, "dictionary": dictionary, "vocabulary": vocabulary}
        jobs.apply(model, inputs, jobs.Room(memory, None, cluster), out, force, text, **reading)


@app.command()
def report(
    model: Model,
    inputs: Annotated[
        list[Path] | None,
        Argument(metavar="[INPUT]...", help="The rows for examples, coherence, groups and times."),
    ] = None,
    text: Texts = None,
    id: Id = None,
    group: Group = None,
    time: Time = None,
    weights: Weights = None,
    cluster_by: ClusterBy = None,
    no_excerpts: NoExcerpts = False,
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="An .html file, or a folder. [default: beside the model]"),
    ] = None,
    dictionary: Dictionary = None,
    vocabulary: Vocabulary = None,
    force: Force = False,
) -> None:
    """Write a saved model's report: one page that needs no network."""
    with reporting() as jobs:
        wanted = jobs.Wanted(group, time, weights, cluster_by, not no_excerpts)
        reading = {"id": id, "dictionary": dictionary, "vocabulary": vocabulary}
        jobs.report(model, inputs or [], wanted, out, force, text, **reading)


@app.command()
def compare(
    model: Model,
    inputs: Inputs,
    group: Annotated[str, Option(metavar="COLUMN", help="The column of groups.")],
    between: Annotated[
        tuple[str, str] | None,
        Option(metavar="FIRST SECOND", help="The two groups, if there are more."),
    ] = None,
    cluster_by: ClusterBy = None,
    splits: Annotated[
        int, Option(metavar="N", min=1, help="Random splits, which show what chance gives.")
    ] = 20,
    text: Texts = None,
    id: Id = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder for the tables and the figure.")
    ] = None,
    dictionary: Dictionary = None,
    force: Force = False,
) -> None:
    """Fit a tree to each of two groups, and compare their topics."""
    with reporting() as jobs:
        wanted = jobs.Wanted(group, clusters=cluster_by)
        jobs.compare(
            model, inputs, wanted, between, splits, out, force, text, id=id, dictionary=dictionary
        )


@app.command()
def inspect(
    input: Input,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the codebook, to edit and give to `fit`.")
    ] = None,
    dictionary: Dictionary = None,
    force: Force = False,
) -> None:
    """Print how each column of a table will be read."""
    with reporting() as jobs:
        jobs.inspect(input, dictionary, out, force)
