"""Adaptation for any other model, on its scores."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError
from ._inputs import as_array
from ._learner import Learner, Predicted
from ._listener import Listener
from ._predictions import Predictions

Kind = Literal["logits", "probabilities"]
BATCH = 32


class Rows(NamedTuple):
    """The scores and the features of one input, or of several."""

    scores: NDArray[np.float32]
    kind: Kind
    features: NDArray[np.float32]

    def for_engine(self) -> tuple[bytes, bool, bytes]:
        return self.scores.tobytes(), self.kind == "logits", self.features.tobytes()


def _numbers(name: str, value: Any) -> NDArray[np.float32]:
    if hasattr(value, "toarray"):
        raise InputError(f"the {name} are sparse; reduce them, as TruncatedSVD does, or call .toarray()")
    try:
        # It is a copy, since the caller may use its array again before the last batch is predicted.
        return np.array(as_array(value), np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} must be a table of numbers, with a row for each input") from error


class Corrector(Learner):
    """Corrects any classifier's scores from a few answers, and says which inputs are worth asking about.

    Args:
        classes: The class of each column of scores, such as scikit-learn's `classes_`, or how many there are.
        budget: The share of the rows that it may ask about. The default is 0.05.
        kind: What the scores are. By default the first ones' values tell.
        batch: How many rows it predicts before it learns from their answers.
        progress: Whether long work shows a bar. By default it does in a terminal or a notebook.
        **settings: `seed`, and thrift's `guard`, `k`, `replay` and `doubt`.
    """

    _engine: _native.Corrector

    def __init__(
        self,
        classes: int | Iterable[Any],
        budget: float | None = None,
        *,
        kind: Kind | None = None,
        batch: int = BATCH,
        progress: bool | None = None,
        **settings: float,
    ) -> None:
        listed = range(classes) if isinstance(classes, int | np.integer) else classes
        classes = [own.item() if isinstance(own, np.generic) else own for own in listed]
        if len(set(classes)) < len(classes):
            raise InputError("a class comes twice; give each once, in the order of the scores' columns")
        written = json.dumps({"budget": budget, **settings}, default=lambda own: np.asarray(own).item())
        self._open(_native.Corrector([str(own) for own in classes], written), classes, kind, batch, progress)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        budget: float | None = None,
        *,
        kind: Kind | None = None,
        batch: int = BATCH,
        progress: bool | None = None,
    ) -> Corrector:
        """Goes on from a snapshot of `save` or of `driftwise correct`.

        Its classes come back as strings, or as integers if all of them are.
        """
        engine = _native.Corrector.resume(
            _native.read_snapshot(os.path.expanduser(path), Listener(False)), budget
        )
        classes = json.loads(engine.status())["classes"]
        if all(own.removeprefix("-").isdecimal() and str(int(own)) == own for own in classes):
            classes = [int(own) for own in classes]
        return cls.__new__(cls)._open(engine, classes, kind, batch, progress)

    def _open(
        self,
        engine: _native.Corrector,
        classes: list[Any],
        kind: Kind | None,
        batch: int,
        progress: bool | None,
    ) -> Corrector:
        if kind not in (None, "logits", "probabilities"):
            raise InputError(f'`kind` is "logits" or "probabilities", and not {kind!r}')
        if not isinstance(batch, int | np.integer) or batch < 1:
            raise InputError(f"`batch` must be a whole number from 1 up, and not {batch!r}")
        self._engine, self._kind = engine, kind
        self._start(classes, batch, progress)
        return self

    def predict(self, scores: Any, features: Any = None) -> Predictions:
        """Corrects a model's logits or probabilities, which have a row for each input, in order.

        `features`, such as the last layer's input, let it learn more than which classes to favour.
        With two classes and a `kind`, a flat array holds each input's score for the second class.
        """
        rows = self._rows(scores, features)

        def batch_at(some: slice) -> tuple[Predicted, list[Rows]]:
            own = Rows(rows.scores[some], rows.kind, rows.features[some])
            each = [
                Rows(score, rows.kind, feature)
                for score, feature in zip(own.scores, own.features, strict=True)
            ]
            return self._engine.predict(own.for_engine()), each

        return self._predict(len(rows.scores), batch_at, scores)

    def _rows(self, given: Any, features: Any) -> Rows:
        count, names = len(self.classes), [str(own) for own in self.classes]
        columns = [str(own) for own in getattr(given, "columns", [])]
        scores = _numbers("scores", given)
        if sorted(columns) == sorted(names):
            scores = scores[:, [columns.index(name) for name in names]]
        if count == 2 and self._kind and scores.ndim == 1:
            scores = np.stack([1 - scores if self._kind == "probabilities" else 0 * scores, scores], axis=1)
        if not scores.size:
            return Rows(scores[:0], "logits", scores[:0])
        if scores.shape[1:] != (count,):
            flat = "; for one score an input, give the Corrector a `kind`" * (count == 2 and scores.ndim == 1)
            raise InputError(
                f"the scores have the shape {scores.shape}, and must be inputs × {count} classes{flat}"
            )
        features = scores[:, :0] if features is None else _numbers("features", features)
        if features.ndim != 2 or len(features) != len(scores):
            raise InputError(
                f"the features have the shape {features.shape}; give a row for each of {len(scores)} inputs"
            )
        unfit = ~(np.isfinite(scores).all(axis=1) & np.isfinite(features).all(axis=1))
        if unfit.any():
            raise InputError(f"row {unfit.argmax()} has a NaN or an infinity; leave it out, or fill it in")
        kind = self._kind or _native.kind_of(scores.tobytes(), count)
        if kind is None:
            raise InputError(
                "the scores look like probabilities, but do not sum to 1; "
                'scale them, or give the Corrector kind="probabilities" or kind="logits"'
            )
        if kind == "probabilities" and not 0 <= scores.min() <= scores.max() <= 1:
            raise InputError(
                'a probability is outside 0 to 1; if these are logits, give a Corrector kind="logits"'
            )
        self._engine.check(Rows(scores[0], kind, features[0]).for_engine())
        self._kind = kind
        return Rows(scores, kind, features)

    def _reply(self, given: Rows, query: bytes, said: int | str, id: int) -> bytes | None:
        return self._engine.reply(given.for_engine(), query, said, id)

    def _volunteer(self, given: Any, label: int, shown: int | None, id: int | None) -> None:
        if not isinstance(given, Rows):
            is_pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) > 0
            scores, features = given if is_pair else (given, None)
            given = self._rows(as_array(scores)[None], None if features is None else as_array(features)[None])
        # Two inputs may have the same scores, so one such label never replaces another.
        self._engine.volunteer(given.for_engine(), label, shown, id or 0)

    def __repr__(self) -> str:
        return f"<Corrector of {len(self.classes)} classes, after {self._position} rows>"

    def __getstate__(self) -> tuple[Any, ...]:
        return self._snapshot(), list(self.classes), self._kind, self._batch, self._progress

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._open(_native.Corrector.resume(state[0], None), *state[1:])
