"""Predictions, and the questions that come with some."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from ._listener import Listener

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Question:
    """Round 1 asks whether `guess` is right. After a no, round 2 asks which of `options` is, if any."""

    guess: Any
    options: tuple[Any, ...]
    round: int = 1
    _query: bytes = field(default=b"", repr=False, compare=False)

    def __str__(self) -> str:
        if self.round == 1:
            return f"Is it {self.guess}?"
        return f"Is it one of these: {', '.join(map(str, self.options))}?"


@dataclass
class Told:
    """What someone has said of a prediction: a class's index, or a word."""

    said: int | str
    id: int
    is_answer: bool


@dataclass(eq=False, slots=True)
class Prediction:
    """What the adapted model makes of one input."""

    label: Any
    """The predicted class, as `classes` has it."""
    class_index: int
    confidence: float
    probabilities: NDArray[np.float32] = field(repr=False)
    input: Any = field(repr=False)
    """What was given. For a `Corrector`, that is the row's scores, their kind and its features."""
    position: int
    """Its place among everything that this adapter has predicted."""
    question: Question | None = None
    """The open question, if this input is worth a person's time."""
    _asked: Question | None = field(default=None, repr=False)
    _told: Told | None = field(default=None, repr=False)


class Predictions(Sequence[Prediction]):
    """A prediction for each input, in order.

    A loop over it predicts one batch at a time, so what you teach in the loop helps the next batch.
    Any other use predicts all that is left.
    """

    def __init__(
        self,
        count: int,
        predict_from: Callable[[int], list[Prediction]],
        lock: threading.RLock,
        progress: bool | None,
        index: Any = None,
    ) -> None:
        self._count, self._predict_from, self._lock = count, predict_from, lock
        self._progress, self._index = progress, index
        self._done: list[Prediction] = []
        self._is_looped_over = False

    def _reach(self, count: int, listener: Listener | None = None) -> None:
        with self._lock:
            while len(self._done) < count:
                self._done += self._predict_from(len(self._done))
                if listener:
                    listener.progress(len(self._done), count, "predicting")
            if len(self._done) == self._count:
                # This lets go of the adapter, whose model may be large.
                self._predict_from = lambda _: []

    def _all(self) -> list[Prediction]:
        with Listener(self._progress) as listener:
            self._reach(self._count, listener)
        return self._done

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Prediction]:
        self._is_looped_over = True
        return map(self.__getitem__, range(self._count))

    @overload
    def __getitem__(self, place: int) -> Prediction: ...
    @overload
    def __getitem__(self, place: slice) -> list[Prediction]: ...
    def __getitem__(self, place: int | slice) -> Prediction | list[Prediction]:
        if isinstance(place, slice):
            return [self[own] for own in range(self._count)[place]]
        if not 0 <= place < len(self._done):
            place = range(self._count)[place]
            self._reach(place + 1)
        return self._done[place]

    def __repr__(self) -> str:
        shown = [*map(repr, self._done[:3]), *["..."] * (self._count > 3)]
        return f"<{self._count} predictions: {', '.join(shown)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _whole, (self._all(), self._index)

    @property
    def labels(self) -> list[Any]:
        """Each input's predicted class."""
        return [own.label for own in self._all()]

    @property
    def probabilities(self) -> NDArray[np.float32]:
        """An array of inputs × classes."""
        return np.array([own.probabilities for own in self._all()], np.float32)

    @property
    def to_ask(self) -> list[Prediction]:
        """The predictions that have an open question."""
        return [own for own in self._all() if own.question]

    def to_frame(self) -> pd.DataFrame:
        """Returns `label`, `confidence` and `asked`, under the index of the pandas object that was given."""
        import pandas as pd

        rows = [(own.label, own.confidence, own._asked is not None) for own in self._all()]
        return pd.DataFrame(rows, self._index, ["label", "confidence", "asked"])


def _whole(done: list[Prediction], index: Any) -> Predictions:
    return Predictions(len(done), lambda start: done[start:], threading.RLock(), False, index)
