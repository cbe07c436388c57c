"""Turns keywords into the command line's words, so that both have one parser."""

import difflib
import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._errors import InputError


@functools.cache
def _flags(command: str) -> dict[str, bool]:
    return dict(_native.flags(command))


def word(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        text = os.fsdecode(value)
        return os.path.expanduser(text) if text.startswith("~/") else text
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, Mapping):
        return ",".join(f"{key}={'none' if own is None else own}" for key, own in value.items())
    return ",".join(map(word, value)) if isinstance(value, Iterable) else str(value)


def words(command: str, options: Mapping[str, Any]) -> list[str]:
    """A keyword that is no flag of the command is a setting of its method."""
    flags, found = _flags(command), []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if value is None:
            continue
        if flag not in flags and "set" not in flags:
            close = difflib.get_close_matches(name, [own.replace("-", "_") for own in flags], 1)
            advice = f"did you mean `{close[0]}`?" if close else "it takes the flags of the command line"
            raise InputError(f"{command} has no option `{name}`; {advice}")
        if flag not in flags:
            found.append(f"--set={name}={word(value)}")
        elif flags[flag]:
            found.append(f"--{flag}={word(value)}")
        elif value:
            found.append(f"--{flag}")
    return found
