"""Fitting, applying and saving a tree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from topictree.analysis.choosing import LevelChoice
from topictree.analysis.fitted import Fitted, fit_rows, progress
from topictree.analysis.growth import check_growable, grown
from topictree.analysis.seeds import SeedWords, as_seeds
from topictree.analysis.stored import StoredRows
from topictree.analysis.tables import Rows, document_table, term_table, topic_table
from topictree.blocks import serial_blas
from topictree.data.dataset import FilePath, Names, as_dataset
from topictree.data.encoding import Encoding
from topictree.data.stream import Stream, as_stream
from topictree.data.text.tokens import Tokenizer
from topictree.errors import InputError
from topictree.models.base import check_levels, level_index
from topictree.models.footprint import reserve_early
from topictree.models.methods import choose_method
from topictree.store import save_model
from topictree.views.terminal import tree_text


class Core(BaseEstimator):
    _fitted: Fitted | None = None
    _rows: Rows | None = None  # a sample, if they came from `_stream`
    _stream: Stream | None = None
    _stored: StoredRows | None = None  # inside `fitting`

    def __init__(
        self,
        levels: int | Sequence[int] | Literal["auto"] | None = None,
        *,
        method: str = "auto",
        seed_words: SeedWords = None,
        stop_words: Iterable[str] = (),
        language: str | None = None,
        tokenizer: Tokenizer | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.levels = levels
        self.method = method
        self.seed_words = seed_words
        self.stop_words = stop_words
        self.language = language
        self.tokenizer = tokenizer
        self.random_state = random_state

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        text: Names = None,
        id: str | None = None,
        codebook: Any = None,
        keep_out: Names = (),
    ) -> Self:
        """Find the topics.

        Parameters
        ----------
        data : iterable of str, the result of `read` or `scan`, DataFrame, matrix or Dask collection
        y : str or array-like, optional
            Labels that guide the topics, or the name of their column. An empty cell, None or -1
            leaves a row unlabelled.
        text, id, codebook, keep_out
            As for `read`, where `data` is a table.
        """
        with self.fitting(data, y, text=text, id=id, codebook=codebook, keep_out=keep_out):
            return self

    @contextmanager
    def fitting(
        self, data: Any, y: Any = None, *, keep_out: Names = (), **reading: Any
    ) -> Iterator[None]:
        """`fit`, as a block within which a stream's rows are still at hand and not read again."""
        levels, seeds = self._levels(), as_seeds(self.seed_words)
        column = y if isinstance(y, str) else None
        apart = [keep_out] if isinstance(keep_out, str) else list(keep_out or ())
        apart += [column] if column else []
        opened: AbstractContextManager[Any]
        if stream := as_stream(data, reading.get("text"), reading.get("id"), apart):
            reserve_early(stream, 1 if levels in (None, "auto") else int(levels[-1]))
            repeatable = isinstance(self.random_state, Integral) and self.tokenizer is None
            repeatable &= y is None or column is not None
            opened = stream.stored([self._settings(), column] if repeatable else None)
        else:
            opened = nullcontext(as_dataset(data, keep_out=apart, **reading))
        with serial_blas(), opened as dataset:
            method = choose_method(self.method, dataset.kind in ("text", "counts"), y is not None)
            progress.info("Counting terms")
            encoding, matrix = Encoding.learn(
                dataset,
                stop_words=self._stop_words(),
                language=self.language,
                tokenizer=self.tokenizer,
            )
            fitted, rows = fit_rows(
                dataset,
                encoding,
                matrix,
                method=method,
                levels=levels,
                seeds=seeds,
                labels=y if column is None else dataset.column(column),
                random_state=self.random_state,
            )
            self._adopt(fitted, rows)
            self._stored = rows if isinstance(rows, StoredRows) else None
            try:
                yield
            finally:
                self._stored = None

    @serial_blas()
    def partial_fit(
        self, data: Any, y: None = None, *, text: Names = None, id: str | None = None
    ) -> Self:
        """Fold more documents into a model of text, or `fit` it if it is new.

        Topics take on the new documents' words, and keep their IDs, names and parents. No topic is
        added. The fitted rows are afterwards those of `data`.
        """
        if y is not None:
            raise InputError("partial_fit takes no labels. Call fit(data, y) on all of the rows.")
        if self._fitted is None:
            return self.fit(data, text=text, id=id)
        check_growable(self._fitted)
        stream = self._as_stream(data, text, id)
        encoding = self._fitted.encoding
        with (
            stream.stored()
            if stream
            else nullcontext(encoding.dataset(data, text=text, id=id)) as dataset
        ):
            self._adopt(*grown(self._fitted, dataset, self._stop_words()))
        return self

    @serial_blas()
    def transform(self, data: Any, level: int = -1) -> np.ndarray:
        """Rows × the topics of a level (0 is the top), in the order of `get_topic_info(level)`.

        Documents get shares that sum to 1, or zeros if no word is known. Tables get intensities.
        """
        if stream := self._as_stream(data):
            depth = level_index(level, len(self.levels_))
            return np.concatenate([rows.weights[depth] for rows in self._parts(stream)])
        return self.fitted.transform(self._matrix(data), level)

    def fit_transform(self, data: Any, y: Any = None, **reading: Any) -> np.ndarray:
        """`fit`, and then the rows' weights at the finest level."""
        with self.fitting(data, y, **reading):
            return np.concatenate([rows.weights[-1] for rows in self._parts(None)])

    def predict(self, data: Any) -> np.ndarray:
        """The likeliest label of each row, after a fit with labels."""
        likeliest = self.predict_proba(data).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, data: Any) -> np.ndarray:
        """Rows × `classes_`, after a fit with labels."""
        if not hasattr(self.estimator_, "classes_"):
            raise InputError("This model was fitted without labels. Call fit(data, y) to predict.")
        stream, weighted = self._as_stream(data), self.fitted.encoding.weighted
        matrices = (rows.matrix for rows in self._parts(stream)) if stream else [self._matrix(data)]
        return np.concatenate([self.estimator_.predict_proba(weighted(X)) for X in matrices])

    def get_topic_info(self, level: int | None = None) -> pd.DataFrame:
        """A row for each topic: topic, level, parent, name, share, terms, and parents' weights."""
        return topic_table(self.fitted.hierarchy, level)

    def get_term_info(self, level: int = -1) -> pd.DataFrame:
        """A row for each word or question: its main `topic`, and its weight in each topic."""
        return term_table(self.fitted.hierarchy, level, self.fitted.explained)

    def get_document_info(self, data: Any = None) -> pd.DataFrame:
        """A row for each fitted row, or for each row of `data`: its main topics and all weights."""
        first, *rest = self.iter_document_info(data)
        return pd.concat([first, *rest], ignore_index=True) if rest else first

    def iter_document_info(self, data: Any = None) -> Iterator[pd.DataFrame]:
        """`get_document_info` in parts, for a stream whose table would not fit in memory."""
        for rows in self._parts(data):
            table = document_table(self.fitted.hierarchy, rows)
            if hasattr(self.estimator_, "classes_"):
                labels = self.estimator_.predict(self.fitted.encoding.weighted(rows.matrix))
                table.insert(int(rows.dataset.id_column is not None), "predicted", labels, True)
            yield table

    def save(self, path: FilePath) -> None:
        """Write the model, which holds no document and no respondent's row. See `load`."""
        save_model(Path(path).expanduser(), self.fitted, self._settings())

    @property
    def fitted(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError("This TopicTree is not fitted yet. Call fit(data) first.")
        return self._fitted

    @serial_blas()
    def rows(self, data: Any = None) -> Rows:
        """The rows of `data`, or the fitted ones, under this model. Of a stream, a sample."""
        fitted = self.fitted
        if isinstance(data, Rows):
            return data
        if stream := self._as_stream(data):
            with fitted.stored_rows(stream) as stored:
                return stored.sample(fitted.hierarchy)
        if data is not None:
            return fitted.rows(fitted.encoding.dataset(data))
        if self._rows is None:
            raise InputError("A saved model holds no rows. Pass the data to this method.")
        return self._rows

    @property
    def estimator_(self) -> Any:
        return self.fitted.estimator

    @property
    def levels_(self) -> tuple[int, ...]:
        return tuple(len(level.ids) for level in self.fitted.hierarchy.levels)

    @property
    def level_choice_(self) -> LevelChoice | None:
        return self.fitted.choice

    @property
    def passages_(self) -> list[str]:
        vocabulary = self.fitted.encoding.vocabulary
        return [] if vocabulary is None else list(vocabulary.passages)

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __repr__(self, *_: Any) -> str:
        if self._fitted is None:
            return super().__repr__()
        return tree_text(self._fitted.hierarchy)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self._stream is not None and self._stream.cluster is not None:
            state |= {"_stream": None, "_rows": None}  # a connection cannot be copied
        return state

    def _adopt(self, fitted: Fitted, rows: Rows | StoredRows) -> None:
        if isinstance(rows, StoredRows):
            self._rows, self._stream = rows.sample(fitted.hierarchy), rows.stream
        else:
            self._rows, self._stream = rows, None
        self._fitted = fitted

    def _as_stream(self, data: Any, text: Names = None, id: str | None = None) -> Stream | None:
        encoding = self.fitted.encoding
        if encoding.kind != "text" and not isinstance(data, Stream):
            return None
        if stream := as_stream(data, text or encoding.text_columns_in(data), id):
            encoding.dataset(stream.head)  # refuses a model that is not of text
        return stream

    def _parts(self, data: Any) -> Iterator[Rows]:
        """Every row of `data`, or every fitted one."""
        fitted, labelled = self.fitted, hasattr(self.estimator_, "classes_")
        stream = self._stream if data is None else self._as_stream(data)
        if stream is None:
            yield self.rows(data)
        elif data is None and self._stored is not None:
            yield from self._stored.parts(fitted.hierarchy, labelled)
        elif stream.cluster is None:
            yield from (self.rows(stream.dataset(part)) for part in stream.parts())
        else:
            with fitted.stored_rows(stream) as stored:
                yield from stored.parts(fitted.hierarchy, labelled)

    def _matrix(self, data: Any) -> Any:
        if isinstance(data, Rows) or self._as_stream(data):
            return self.rows(data).matrix
        return self.fitted.encoding.matrix(self.fitted.encoding.dataset(data))

    def _settings(self) -> dict[str, Any]:
        return {
            "levels": self._levels(),
            "seed_words": self._seed_words(),
            "method": self.method,
            "stop_words": self._stop_words(),
            "language": self.language,
            "random_state": self.random_state if isinstance(self.random_state, Integral) else None,
        }

    def _levels(self) -> list[int] | Literal["auto"] | None:
        if not isinstance(self.levels, str):
            return None if self.levels is None else check_levels(self.levels)
        if self.levels != "auto":
            raise InputError(
                f"levels takes numbers, such as (4, 14), or 'auto', not {self.levels!r}."
            )
        return "auto"

    def _seed_words(self) -> SeedWords:
        seeds = as_seeds(self.seed_words)
        return (
            dict(seeds) if isinstance(self.seed_words, Mapping) else [w for _, w in seeds] or None
        )

    def _stop_words(self) -> list[str]:
        words = None if isinstance(self.stop_words, str) else list(self.stop_words or ())
        if words is None or not all(isinstance(word, str) for word in words):
            raise InputError("stop_words must be a list of words, such as ['patient', 'study'].")
        return sorted(words)
