"""Adaptation for the models that driftwise runs."""

from __future__ import annotations

import os
import tempfile
from typing import Any

from . import _native
from ._errors import InputError
from ._functions import Gradient, Method, named
from ._inputs import for_engine, kept, listed
from ._learner import Learner, Predicted
from ._listener import Listener
from ._options import words
from ._predictions import Predictions


class Adapter(Learner):
    """A classifier that adapts while it predicts, and asks about the few inputs that are worth it.

    Args:
        model: A hub id, a folder that transformers, timm or PEFT saved, or the name of one of ours.
        method: A method's name, or a function from logits and answers to a loss's gradient.
        progress: Whether long work shows a bar. By default it does in a terminal or a notebook.
        **options: The method's settings, such as `budget` or `lr`, and the command line's flags for a model,
            such as `classes`, `batch`, `seed`, `device` or `threshold`. With `batch`, the settings default as
            in `run`. Without it, they suit calls of any size, down to one input.
    """

    _engine: _native.Adapter

    def __init__(
        self,
        model: str | os.PathLike[str],
        method: Method | None = None,
        *,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        self._open(None, method, progress, {"model": model, **options})

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        method: Method | None = None,
        *,
        progress: bool | None = None,
        **options: Any,
    ) -> Adapter:
        """Goes on from a snapshot of `save`, the command line or the service.

        Options override the snapshot's, and `model` says where its model is now. If its method was a
        function, give that again.
        """
        snapshot = _native.read_snapshot(os.path.expanduser(path), Listener(False))
        return cls.__new__(cls)._open(snapshot, method, progress, options)

    def _open(
        self,
        snapshot: bytes | None,
        method: Method | None,
        progress: bool | None,
        options: dict[str, Any],
        name: str | None = None,
    ) -> Adapter:
        with Listener(progress) as listener, named(method, name) as name:
            self._engine = _native.Adapter(words("adapter", {"method": name, **options}), snapshot, listener)
        status = self._status()
        self._start(status["classes"], status["config"]["batch"], progress)
        self._function: Gradient | None = method if callable(method) else None
        # A snapshot holds neither of these.
        self._placing = {key: options.get(key) for key in ["device", "precision"]}
        # The program may change its directory before this is saved or pickled.
        model = status["config"]["model"]
        self._model = os.path.abspath(model) if os.path.exists(model) else model
        return self

    def predict(self, inputs: Any) -> Predictions:
        """Predicts inputs in order, and adapts to them.

        They may be strings, paths, PIL images or arrays of pixels, in a list, an array or a pandas column.
        """
        items = [kept(item) for item in listed(inputs)]

        def batch_at(rows: slice) -> tuple[Predicted, list[Any]]:
            return self._engine.predict([for_engine(item) for item in items[rows]]), items[rows]

        return self._predict(len(items), batch_at, inputs)

    def _reply(self, given: Any, query: bytes, said: int | str, id: int) -> bytes | None:
        return self._engine.reply(query, said, id)

    def _volunteer(self, given: Any, label: int, shown: int | None, id: int | None) -> None:
        if isinstance(given, list | tuple) or hasattr(given, "iloc"):
            raise InputError("`teach` takes one prediction or input at a time; call it in a loop")
        self._engine.volunteer(for_engine(*listed([given])), label, shown, id)

    def export(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes the adapted model as a folder that transformers or timm loads."""
        with tempfile.TemporaryDirectory() as work, named(self._function, self.config["method"]):
            self.save(snapshot := os.path.join(work, "snapshot"))
            options = {"out": folder, "model": self._model, "force": force}
            _native.command(["export", snapshot, *words("export", options)], Listener(False))

    @property
    def config(self) -> dict[str, Any]:
        """The model, the method and every setting, as a run's result has them."""
        return dict(self._status()["config"])

    @property
    def notes(self) -> list[str]:
        """Warnings about the adaptation so far, such as a collapse to one class."""
        return list(self._status()["notes"])

    def __repr__(self) -> str:
        return f"Adapter({self.config['model']!r}, method={self.config['method']!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {
            "snapshot": self._snapshot(),
            "method": self._function,
            "progress": self._progress,
            "options": {"model": self._model, **self._placing},
            "name": self.config["method"],
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._open(**state)
