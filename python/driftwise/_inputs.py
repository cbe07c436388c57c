"""Texts, images and arrays as Python programs hold them, and as the engine takes them."""

import io
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Item: TypeAlias = "str | bytes | os.PathLike[str] | tuple[bytes, int, int, int, bool]"
CHANNELS = (1, 2, 3, 4)
# MNIST and CIFAR often come as rows of these lengths.
FLATTENED = (784, 3072)


class Prepared(np.ndarray[Any, np.dtype[np.uint8]]):
    """Pixels that are already cropped for their model, and so must not be cropped again."""


def as_array(value: Any) -> NDArray[Any]:
    """Also takes a PyTorch tensor that has a gradient, is on a GPU or is in half precision."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    array: NDArray[Any] = np.asanyarray(value)
    return array


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating) and bool(np.isnan(value))
    return value is None or is_nan or type(value).__name__ == "NAType"


def _is_picture(value: Any) -> bool:
    return hasattr(value, "getbands")


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "detach")


def is_single(inputs: Any) -> bool:
    """Says whether this is one input, and not several."""
    if not _is_array(inputs):
        return isinstance(inputs, str | bytes | os.PathLike) or _is_picture(inputs)
    shape = tuple(inputs.shape)
    if len(shape) == 3 and shape[0] == 3 and shape[2] not in CHANNELS:
        raise InputError(
            f"an array of shape {shape} could be one image or three; "
            "give [array] for one, or list(array) for three"
        )
    if len(shape) == 2 and shape[1] in FLATTENED:
        raise InputError(
            f"an array of shape {shape} could be one image or flattened ones; "
            "give [array] for one, or reshape it to images × height × width × channels"
        )
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in CHANNELS)


def listed(inputs: Any) -> list[Any]:
    """Returns the inputs as a list, and refuses any that is of no kind that a model reads."""
    if hasattr(inputs, "columns") or isinstance(inputs, Mapping):
        raise InputError('give the one column that holds the inputs, as in table["text"]')
    items = list(inputs) if isinstance(inputs, Iterable) and not is_single(inputs) else [inputs]
    for place, item in enumerate(items):
        if isinstance(item, (str, np.ndarray)):
            continue
        if is_missing(item):
            raise InputError(f"input {place} is missing; leave such rows out, as with .dropna()")
        if not (isinstance(item, bytes | os.PathLike) or _is_picture(item) or _is_array(item)):
            kind = type(item).__name__
            raise InputError(f"input {place} is of type {kind}; give strings, paths, PIL images or arrays")
    return items


def kept(item: Any) -> Any:
    """Copies an array, since its owner may fill it anew before it is predicted or labelled."""
    return as_array(item).copy() if _is_array(item) and not isinstance(item, np.memmap) else item


def for_engine(value: Any) -> Item:
    if isinstance(value, str):
        # Half a surrogate pair, as in a tweet that was cut short, is no UTF-8.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, np.ndarray):
        return _of_array(value)
    if isinstance(value, bytes | os.PathLike):
        return value
    return _of_picture(value) if _is_picture(value) else _of_array(as_array(value))


def _of_picture(picture: Any) -> Item:
    from PIL import ImageOps

    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        # The reader of files knows what to make of deep pixels.
        file = io.BytesIO()
        (picture.convert("I;16") if picture.mode == "I" else picture).save(file, "TIFF")
        return file.getvalue()
    is_plain = picture.mode in ("L", "LA", "RGB", "RGBA") and "transparency" not in picture.info
    return _of_array(np.asarray(picture if is_plain else picture.convert("RGBA")))


def _of_array(given: NDArray[Any]) -> Item:
    array = given[..., None] if given.ndim == 2 else given
    if array.ndim == 3 and array.shape[2] not in CHANNELS and array.shape[0] in CHANNELS:
        array = array.transpose(1, 2, 0)
    if array.ndim != 3 or array.shape[2] not in CHANNELS or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"an array of shape {given.shape} and type {given.dtype} is no image; "
            "give height × width × channels, or for texts a flat list"
        )
    height, width, channels = array.shape
    pixels = array if array.dtype == np.uint8 else _as_bytes(array)
    return pixels.tobytes(), height, width, channels, isinstance(given, Prepared)


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    whole = 1 if array.dtype.kind in "bf" else 255
    if not 0 <= array.min() <= array.max() <= whole:
        raise InputError(
            f"an image's values run from {float(array.min()):.3g} to {float(array.max()):.3g}; "
            "give integers from 0 to 255 or floats from 0 to 1, before any normalisation"
        )
    return np.asarray(np.rint(array * 255.0) if whole == 1 else array, np.uint8)


def from_engine(value: str | tuple[bytes, tuple[int, int, int]]) -> Any:
    return value if isinstance(value, str) else np.frombuffer(value[0], np.uint8).reshape(value[1]).copy()
