"""The package's exceptions, and the engine's messages in Python's terms."""

import functools
import re

from . import _native


class DriftwiseError(Exception):
    """Something failed that was not the caller's fault, such as a download or a full disk."""

    __module__ = "driftwise"


class InputError(DriftwiseError, ValueError):
    """An argument, a file or a model can't be used. The message says what to change."""

    __module__ = "driftwise"


@functools.cache
def _all_flags() -> dict[str, bool]:
    return dict(flag for command in ["run", "compare", "drift"] for flag in _native.flags(command))


def in_keywords(message: str) -> str:
    """Writes the flags that a message names as keywords. A whole command stays as it is."""

    def keyword(match: re.Match[str]) -> str:
        flag, value = match["flag"], match["value"]
        if flag not in _all_flags():
            return match[0]
        name = flag.replace("-", "_")
        if flag == "set" and value:
            return value
        if not _all_flags()[flag]:
            return f"{name}=True"
        return f"{name}=" + (repr(value.strip("'")) if value else "")

    value = r"'[^'\n]*'|[\w.+-]+=[\w.,=+-]*\w|as-is"
    flag = rf"(?<![\w-])--(?P<flag>[a-z][a-z-]*)(?: (?P<value>{value})| <[^>]*>)?"
    return re.sub(rf"`driftwise [^`]*`|{flag}", keyword, message)


def of(message: str, is_bad_input: bool) -> DriftwiseError:
    """Makes the exception for an error of the engine."""
    return (InputError if is_bad_input else DriftwiseError)(in_keywords(message))
