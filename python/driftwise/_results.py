"""The results of `run`, `compare` and `drift`."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _plots

if TYPE_CHECKING:
    import pandas as pd


class Result(Mapping[str, Any]):
    """What the command prints with `--json`, by key or as attributes. `print` gives the command's text."""

    def __init__(self, fields: dict[str, Any], text: str) -> None:
        self._fields, self._text = fields, text

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"{type(self).__name__} has no `{name}`; list(result) shows what it has")
        return self._fields[name]

    def __repr__(self) -> str:
        return self._text

    def _beside_text(self, plot: str) -> str:
        return f'<div>{plot}<pre style="white-space:pre-wrap">{html.escape(self._text)}</pre></div>'


def _frame(rows: list[dict[str, Any]], index: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows).set_index(index) if rows else pd.DataFrame()


class RunResult(Result):
    """A run's scores, in all and for each domain, beside the frozen model's in `source`."""

    def _rows(self) -> list[dict[str, Any]]:
        frozen = (self.get("source") or {}).get("domains") or [{}] * len(self.domains)
        return [
            {"domain": own["name"], "samples": own["samples"], "error": own["error"]}
            | {"source_error": source.get("error"), "asked": own["asked"], **own["metrics"]}
            for own, source in zip(self.domains, frozen, strict=True)
        ]

    def to_frame(self) -> pd.DataFrame:
        """Returns a row for each domain."""
        return _frame(self._rows(), "domain")

    def _repr_html_(self) -> str:
        rows = [(row["domain"], row["source_error"], row["error"]) for row in self._rows()]
        return self._beside_text(_plots.errors(rows, self.config["method"]))


class Comparison(Result):
    """Each method's gain over the frozen model, with a 95% interval from `low` to `high`."""

    def to_frame(self) -> pd.DataFrame:
        """Returns a row for each method."""
        rows = [
            {key: value for key, value in own.items() if key != "result"}
            | {key: own["result"][key] for key in ["asked", "seconds"]}
            for own in self.methods
        ]
        return _frame(rows, "name")

    def _repr_html_(self) -> str:
        rows = [(own["name"], own["gain"], own["low"], own["high"]) for own in self.methods]
        return self._beside_text(_plots.gains(rows, self.metric.replace("_", " ")))


class DriftReport(Result):
    """Whether the inputs have `drifted`, how much, and what is typical of the change."""

    def __init__(self, fields: dict[str, Any], text: str, page: str) -> None:
        super().__init__(fields, text)
        self._page = page

    def to_frame(self) -> pd.DataFrame:
        """Returns each class's share of the predictions, in the reference and in the recent inputs."""
        return _frame(self.classes, "class")

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles out of the notebook.
        style, page = "width:100%;height:48em;border:0", html.escape(self._page)
        return f'<iframe sandbox title="Drift report" style="{style}" srcdoc="{page}"></iframe>'
