"""What an `Adapter` and a `Corrector` share: batches, questions, labels and snapshots."""

import dataclasses
import json
import os
import secrets
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from . import _native
from ._errors import InputError
from ._inputs import is_missing
from ._listener import Listener
from ._predictions import Prediction, Predictions, Question, Told

Predicted = tuple[bytes, list[int], list[tuple[int, bytes, int, list[int]]]]
# After a label has confirmed a question's guess, so many errors may be reported before labels stop counting
# as answers. The service has the same rule.
TRUST = 100


class Learner(ABC):
    classes: tuple[Any, ...]
    """The classes, in the order of a prediction's probabilities."""
    _engine: _native.Adapter | _native.Corrector

    def _start(self, classes: Sequence[Any], batch: int, progress: bool | None) -> None:
        self.classes, self._batch, self._progress = tuple(classes), batch, progress
        self._indices = {own: index for index, own in enumerate(self.classes)}
        self._lock, self._position = threading.RLock(), self._status()["predictions"]
        self._latest: Predictions | None = None
        self._trust, self._volunteered = 1, 0

    @abstractmethod
    def _reply(self, given: Any, query: bytes, said: int | str, id: int) -> bytes | None: ...

    @abstractmethod
    def _volunteer(self, given: Any, label: int, shown: int | None, id: int | None) -> None:
        """`id` is `None` for an input that was never predicted."""

    def _status(self) -> dict[str, Any]:
        return dict(json.loads(self._engine.status()))

    def _catch_up(self) -> None:
        """Predicts the rest of the last call's inputs, unless a loop is deciding how far to go."""
        latest, self._latest = self._latest, None
        if latest is not None and not latest._is_looped_over:
            latest._all()

    def _predict(
        self, count: int, batch_at: Callable[[slice], tuple[Predicted, Sequence[Any]]], given: Any
    ) -> Predictions:
        def predict_from(start: int) -> list[Prediction]:
            return self._unpack(*batch_at(slice(start, start + self._batch)))

        with self._lock:
            self._catch_up()
            index = given.index if hasattr(given, "iloc") else None
            predictions = Predictions(count, predict_from, self._lock, self._progress, index)
            # A mistake that every input has is then raised by the call that made it.
            predictions._reach(min(count, 1))
            self._latest = predictions
            return predictions

    def _unpack(self, predicted: Predicted, inputs: Sequence[Any]) -> list[Prediction]:
        data, indices, questions = predicted
        rows = np.frombuffer(data, np.float32).reshape(len(indices), -1)
        confidences = rows[np.arange(len(indices)), indices].tolist()
        labels, start = [self.classes[index] for index in indices], self._position
        self._position, self._volunteered = start + len(indices), 0
        batch = list(
            map(Prediction, labels, indices, confidences, rows, inputs, range(start, self._position))
        )
        for row, query, guess, options in questions:
            question = Question(self.classes[guess], tuple(self.classes[own] for own in options), 1, query)
            batch[row].question = batch[row]._asked = question
        return batch

    def _index_of(self, label: Any) -> int:
        label = label.tolist() if hasattr(label, "tolist") else label
        if not isinstance(label, str | int | float):
            raise InputError(f"a label is one class or its index, and not a {type(label).__name__}")
        if label not in self._indices:
            names = [str(own) for own in self.classes]
            name = str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)
            # Where classes are named by numbers, a number that is none of them must not pass for an index.
            if name not in names and all(own.lstrip("-").isdigit() for own in names):
                raise InputError(f"{label!r} is no class; give one of {', '.join(names[:20])}")
            return _native.class_of(names, name)
        return self._indices[label]

    def teach(self, item: Any, label: Any, *, volunteered: bool | None = None) -> None:
        """Gives the true class of a prediction, or of an input that was never predicted.

        `label` is a class or its index, and `None` gives nothing. It answers the prediction's question if
        there is one, and replaces any earlier label. It is learned before the next batch is predicted.

        Pass `volunteered=True` if you give a label only when you notice an error. It is then not counted
        as an answer. That is assumed once errors are reported while no label confirms a question's guess.
        """
        if is_missing(label):
            return
        if isinstance(item, Predictions):
            raise InputError(
                "`teach` takes one prediction at a time; give predictions[0], or call it in a loop"
            )
        index, id = self._index_of(label), secrets.randbits(63)
        with self._lock:
            if not isinstance(item, Prediction):
                return self._take_volunteered(item, index, None, None)
            told, asked = item._told, item._asked
            if told and told.said == index:
                return
            is_confirmed = asked is not None and self.classes[index] == asked.guess
            is_begun = item.question != asked
            if volunteered is None:
                volunteered = not (told.is_answer if told else is_begun or is_confirmed or self._trust > 0)
            self.withdraw(item)
            if asked and not volunteered:
                self._trust = TRUST if is_confirmed else self._trust
                self._reply(item.input, asked._query, index, id)
                item._told = Told(index, id, True)
            else:
                self._trust = max(0, self._trust - (index != item.class_index))
                self._take_volunteered(item.input, index, item.class_index, id)
                item._told = Told(index, id, False)
            item.question = None

    def _take_volunteered(self, given: Any, index: int, shown: int | None, id: int | None) -> None:
        self._volunteer(given, index, shown, id)
        self._volunteered += 1
        # A large set of labels is learned a batch at a time, so that it fits in memory.
        if self._volunteered >= self._batch:
            self._volunteered = 0
            self._engine.learn()

    def answer(
        self, prediction: Prediction, reply: bool | Literal["yes", "no", "none", "skip"]
    ) -> Question | None:
        """Replies to a prediction's open question, and returns round 2 if a no leads there.

        In round 2, `teach` picks an option, and "none" says that none of them is right.
        """
        said = ("yes" if reply else "no") if isinstance(reply, bool | np.bool_) else reply
        if not isinstance(said, str):
            raise InputError('a reply is "yes", "no", "none" or "skip"; give a class to `teach`')
        with self._lock:
            question, id = prediction.question, secrets.randbits(63)
            if question is None:
                raise InputError("this prediction has no open question; `teach` gives or changes its label")
            if question.round == 2 and said in ("yes", "no"):
                raise InputError('round 2 takes "none", "skip", or a class through `teach`')
            query = self._reply(prediction.input, question._query, said, id)
            prediction.question = dataclasses.replace(question, round=2, _query=query) if query else None
            if not query and said != "skip":
                prediction._told = Told(self._indices[question.guess] if said == "yes" else said, id, True)
            return prediction.question

    def withdraw(self, prediction: Prediction) -> None:
        """Takes back a prediction's label or answer, and opens its question again."""
        with self._lock:
            told, prediction._told, prediction.question = prediction._told, None, prediction._asked
            if told and not self._engine.withdraw(told.id):
                message = (
                    "the old label has already changed the model; load an earlier snapshot to be rid of it"
                )
                warnings.warn(message, stacklevel=2)

    @property
    def guard(self) -> dict[str, Any] | None:
        """What the random audits say of the adapted and the frozen model, and any alerts of drift."""
        report: dict[str, Any] | None = self._status()["guard"]
        return report

    def _snapshot(self) -> bytes:
        with self._lock:
            self._catch_up()
            self._engine.learn()
            return self._engine.snapshot()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes all that it has learned. Without `force`, it replaces only a snapshot of its own kind."""
        _native.write_snapshot(os.path.expanduser(path), self._snapshot(), force, Listener(False))
