"""`TopicTree`, which only joins the parts."""

from pathlib import Path

from topictree.data.dataset import FilePath
from topictree.data.text.tokens import Tokenizer
from topictree.store import load_model
from topictree.tree.pictures import Pictures


class TopicTree(Pictures):
    """The topics of documents or of a survey, and how they nest.

    Parameters
    ----------
    levels : int, sequence of int or "auto", optional
        The number of topics at each level, in either order. By default it follows the data's size,
        and with "auto" its content: see `level_choice_`.
    method : {"auto", "anchor", "neural", "sequential", "deep"}
        "auto" is "anchor" for text, and "neural" for tables and wherever there are labels.
    seed_words : list of lists of str, or dict from names to lists of str, optional
        Words for each topic that you expect at the finest level. They need the anchor method.
    stop_words : iterable of str
        Words or phrases to drop, besides those of the corpus's language.
    language : str, optional
        A code such as "de" that chooses the stop words. By default it is detected.
    tokenizer : callable, optional
        Splits a text into terms, which are then used as they are.
    random_state : int or None
        The same seed gives the same tree, on any number of threads.

    Attributes
    ----------
    estimator_
        The fitted hierarchy, such as an `AnchorHierarchy`. Its topics are not in the order of IDs.
    levels_ : tuple of int
        The number of topics at each level, from the top down.
    passages_ : list of str
        The signatures and other repeated passages that were left out of the texts.
    level_choice_ : LevelChoice or None
        After `levels="auto"`: its `curve` is the table that the sizes were read from.
    """


def load(path: FilePath, *, tokenizer: Tokenizer | None = None) -> TopicTree:
    """Open a saved model, or the one in a folder of results. No code in the file is ever run.

    A model that was fitted with your own `tokenizer` needs it again to read new text.
    """
    path = Path(path).expanduser()
    fitted, settings = load_model(path / "model.topictree" if path.is_dir() else path, tokenizer)
    model = TopicTree(tokenizer=tokenizer)
    model.set_params(**{name: settings[name] for name in model.get_params() if name in settings})
    model._fitted = fitted
    return model
