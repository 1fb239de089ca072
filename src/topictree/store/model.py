"""A fitted model as plain data, and back."""

import zipfile
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from topictree.analysis.choosing import LevelChoice
from topictree.analysis.fitted import Fitted
from topictree.analysis.hierarchy import Hierarchy, Level
from topictree.atomic import replacing
from topictree.data.encoding import Encoding
from topictree.data.survey import Codebook
from topictree.data.text import Vocabulary
from topictree.data.text.tokens import Tokenizer
from topictree.errors import InputError
from topictree.models.methods import METHODS
from topictree.store.archive import INDEX, read_index, with_arrays, write_archive
from topictree.store.checks import check_model, require

FORMAT = "topictree"
VERSION = 1


def save_model(path: Path, fitted: Fitted, settings: dict[str, Any]) -> None:
    encoding, estimator = fitted.encoding, fitted.estimator
    vocabulary = encoding.vocabulary
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": version("topictree"),
        "settings": settings,
        "method": fitted.method,
        "n_rows": fitted.n_rows,
        "explained": fitted.explained,
        "choice": fitted.choice and _fields(fitted.choice),
        "levels": [_fields(level) for level in fitted.hierarchy.levels],
        "encoding": _fields(encoding)
        | {
            "vocabulary": vocabulary
            and _fields(vocabulary) | {"terms": None, "tokenizer": bool(vocabulary.tokenizer)},
            "codebook": encoding.codebook and encoding.codebook.to_json(),
        },
        "parameters": estimator.get_params() | {"random_state": settings["random_state"]},
        "attributes": {name: value for name, value in vars(estimator).items() if _is_fitted(name)},
    }
    with replacing([path]) as (draft,):
        write_archive(draft, content)


def load_model(path: Path, tokenizer: Tokenizer | None) -> tuple[Fitted, dict[str, Any]]:
    """The model and its settings."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. `topictree fit` writes one.")
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    foreign = InputError(
        f"{path} is not a topictree model. Give a file that `fit` or `save` wrote."
    )
    if not is_zip:
        raise foreign
    try:
        with zipfile.ZipFile(path) as archive:
            content = read_index(archive) if INDEX in archive.namelist() else None
            if not isinstance(content, dict) or content.get("format") != FORMAT:
                raise foreign
            if content["version"] > VERSION:
                raise InputError(
                    f"{path} has format {content['version']}, from a newer topictree. "
                    f"This one reads format {VERSION}: upgrade it."
                )
            content = with_arrays(content, archive, {})
        fitted = _fitted(content, tokenizer)
        check_model(fitted, content["settings"])
        return fitted, dict(content["settings"])
    except InputError:
        raise
    except Exception as error:  # whatever fails here, the cause is the file
        raise InputError(
            f"{path} is damaged ({type(error).__name__}: {str(error)[:80]}). "
            "Copy it again, or fit the model again."
        ) from error


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _fitted(content: dict[str, Any], tokenizer: Tokenizer | None) -> Fitted:
    encoding = content["encoding"]
    if vocabulary := encoding["vocabulary"]:
        require(vocabulary["tokenizer"], bool)
        if tokenizer is not None and not vocabulary["tokenizer"]:
            raise InputError("This model uses topictree's own tokenizer. Load it without one.")
        own = (tokenizer or _absent_tokenizer) if vocabulary["tokenizer"] else None
        vocabulary |= {"terms": encoding["terms"], "tokenizer": own}
        encoding["vocabulary"] = Vocabulary(**vocabulary)
    if encoding["codebook"] is not None:
        encoding["codebook"] = Codebook.from_json(encoding["codebook"])
    estimator = METHODS[content["method"]](**content["parameters"])
    vars(estimator).update({k: v for k, v in content["attributes"].items() if _is_fitted(k)})
    hierarchy = Hierarchy([Level(**level) for level in content["levels"]], Encoding(**encoding))
    n_rows, choice = int(content["n_rows"]), content["choice"] and LevelChoice(**content["choice"])
    return Fitted(content["method"], estimator, hierarchy, n_rows, content["explained"], choice)


def _absent_tokenizer(text: str) -> list[str]:
    raise InputError(
        "This model was fitted with your own tokenizer, which a model file cannot hold. "
        "Open it with topictree.load(path, tokenizer=...)."
    )
