"""Shows what the engine has to say while it works: notes in the log, and a progress bar."""

import logging
import sys
import time

from ._errors import in_keywords

LOG = logging.getLogger("driftwise")
# Work that ends sooner shows no bar.
PATIENCE = 1.0
REFRESH = 0.2
WIDTH = 24


class Listener:
    """With `progress=None`, it draws a bar in a terminal or a notebook alone."""

    def __init__(self, progress: bool | None = None, hidden: str | None = None) -> None:
        is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._is_shown = is_watched if progress is None else progress
        self._hidden, self._drawn = hidden, 0
        self._next = time.monotonic() + (0 if progress else PATIENCE)

    def tell(self, line: str) -> None:
        """Logs a line, unless it names the `hidden` temporary folder."""
        if not (self._hidden and self._hidden in line):
            self.clear()
            LOG.warning("%s", in_keywords(line))

    def progress(self, done: int, total: int, text: str) -> None:
        if self._is_shown and total and time.monotonic() >= self._next:
            self._next = time.monotonic() + REFRESH
            line = f"[{'#' * (WIDTH * done // total):<{WIDTH}}] {done:,}/{total:,} {text}"
            print(f"\r{line:<{self._drawn}}", end="", file=sys.stderr, flush=True)
            self._drawn = len(line)

    def clear(self) -> None:
        if self._drawn:
            print(f"\r{'':<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
            self._drawn = 0

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
