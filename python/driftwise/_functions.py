"""A Python function as a method."""

import contextlib
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError
from ._inputs import as_array

# It takes a batch's logits, and each row's answered class or -1. It returns the gradient, or None.
Gradient: TypeAlias = Callable[[NDArray[np.float32], NDArray[np.int64]], Any]
Method: TypeAlias = str | Gradient

_lock = threading.Lock()
# The engine finds a method by its name, so a name is held while a call may still look it up.
_held: list[tuple[str, Gradient]] = []


def _on_bytes(function: Gradient) -> Callable[[bytes, list[int | None]], bytes | None]:
    def call(data: bytes, answers: list[int | None]) -> bytes | None:
        logits = np.frombuffer(data, np.float32).reshape(len(answers), -1).copy()
        returned = function(logits, np.array([-1 if own is None else own for own in answers], np.int64))
        if returned is None:
            return None
        gradient = as_array(returned)
        if gradient.shape != logits.shape:
            raise InputError(
                f"the method returned the shape {gradient.shape}; "
                f"return the loss's gradient with respect to the logits, of shape {logits.shape}"
            )
        return gradient.astype(np.float32).tobytes()

    return call


@contextlib.contextmanager
def named(method: Method | None, name: str | None = None) -> Iterator[str | None]:
    """Gives the name by which the engine knows a method. A function's is its own, unless `name` is given."""
    if not callable(method):
        yield method
        return
    stem = re.sub(r"\W", "", getattr(getattr(method, "func", method), "__name__", type(method).__name__))
    with _lock:
        taken = {own for own, function in _held if function is not method}
        names = itertools.chain([stem], (f"{stem}_{count}" for count in itertools.count(2)))
        entry = (name or next(own for own in names if own not in taken), method)
        _native.register(entry[0], _on_bytes(method))
        _held.append(entry)
    try:
        yield entry[0]
    finally:
        with _lock:
            _held.remove(entry)
