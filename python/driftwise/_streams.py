"""A run's streams, shifts and simulated user, for a method that lives outside the engine."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._commands import with_files
from ._errors import InputError
from ._inputs import Prepared, as_array, for_engine, from_engine, is_missing, is_single, listed
from ._learner import Learner
from ._listener import Listener
from ._options import words
from ._predictions import Prediction

# Ctrl-C is noticed after so many inputs.
CHUNK = 256


@dataclass(frozen=True, eq=False)
class Batch:
    """Some samples of one domain."""

    domain: str
    position: int
    """The first sample's place in the stream."""
    inputs: Any
    """A list of texts, or bytes of samples × height × width × channels."""
    labels: NDArray[np.int64]
    """Each sample's class as an index, or -1 where it has none."""
    indices: NDArray[np.int64]
    """Each sample's row in the data."""


class Stream:
    """The samples that `run` plays under the same options, in the same order and with the same shifts.

    Each loop over it starts again. `model` decides the classes and the images' size.
    """

    def __init__(
        self,
        data: Any = None,
        model: str | os.PathLike[str] | None = None,
        *,
        batch: int = 200,
        **options: Any,
    ) -> None:
        if not isinstance(batch, int | np.integer) or batch < 1:
            raise InputError(f"`batch` must be a whole number from 1 up, and not {batch!r}")
        self._batch, self._options = batch, {"data": data, "model": model, **options}
        with with_files(self._options) as (options, _):
            opened = self._open(options)
        self.classes: list[str] = opened.classes
        self.samples: int = opened.samples

    @staticmethod
    def _open(options: dict[str, Any]) -> _native.Stream:
        with Listener() as listener:
            return _native.Stream(words("stream", options), listener)

    def __iter__(self) -> Iterator[Batch]:
        with with_files(self._options) as (options, _):
            stream = self._open(options)
            while drawn := stream.take(self._batch):
                domain, position, samples = drawn
                inputs = [from_engine(own) for own, _, _ in samples]
                labels = np.array([-1 if label is None else label for _, label, _ in samples], np.int64)
                indices = np.array([index for _, _, index in samples], np.int64)
                stacked = inputs if isinstance(inputs[0], str) else np.stack(inputs).view(Prepared)
                yield Batch(domain, position, stacked, labels, indices)


def corrupt(inputs: Any, shift: str, *, seed: int = 0, position: int = 0) -> Any:
    """Returns texts or images under a shift such as "keyboard:3" or "fog:5".

    One input gives one, an array gives an array, and anything else gives a list. Images come back as bytes of
    height × width × channels. The random draws are those of a stream's samples from `position` on.
    """
    items = listed(inputs)
    shifted: list[Any] = []
    for start in range(0, len(items), CHUNK):
        some = [for_engine(item) for item in items[start : start + CHUNK]]
        shifted += map(from_engine, _native.shift(some, shift, seed, position + start))
    for place, item in enumerate(items):
        if isinstance(item, Prepared):
            shifted[place] = shifted[place].view(Prepared)
        if not isinstance(item, str) and as_array(item).ndim == 2 and shifted[place].shape[2] == 1:
            shifted[place] = shifted[place][..., 0]
    if is_single(inputs):
        return shifted[0]
    if shifted and getattr(inputs, "ndim", 1) > 2:
        return np.stack(shifted).view(type(shifted[0]))
    return shifted


@dataclass(frozen=True)
class SimulatedUser:
    """Answers from the labels, as a run's user does. It spoils the share `noise` of its answers."""

    noise: float = 0.0
    seed: int = 0

    def reply(self, listed: Sequence[int], label: int | None, position: int) -> int | str:
        """Returns its reply about the sample at this place of a stream, to a guess and its options.

        That is one of the options, or "yes", "no", "none" or "skip".
        """
        known = None if label is None or label < 0 else int(label)
        return _native.simulated_reply(self.noise, self.seed, position, [int(own) for own in listed], known)

    def answer(self, adapter: Learner, prediction: Prediction, label: Any) -> None:
        """Answers both rounds of a prediction's question, if it has one. A label of -1 or `None` skips it."""
        if question := prediction.question:
            is_unknown = is_missing(label) or (label == -1 and -1 not in adapter.classes)
            listed = [adapter._index_of(own) for own in [question.guess, *question.options]]
            said: Any = self.reply(
                listed, None if is_unknown else adapter._index_of(label), prediction.position
            )
            if isinstance(said, int):
                adapter.teach(prediction, adapter.classes[said], volunteered=False)
            else:
                adapter.answer(prediction, said)
