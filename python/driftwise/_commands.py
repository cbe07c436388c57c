"""`run`, `compare` and `drift`, in this process."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from . import _native
from ._errors import DriftwiseError, InputError, in_keywords
from ._functions import Method, named
from ._inputs import for_engine, listed
from ._listener import Listener
from ._options import word, words
from ._results import Comparison, DriftReport, RunResult


@contextlib.contextmanager
def with_files(options: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Path]]:
    """Gives the options with their tables and texts as files, and the temporary folder of those."""
    with tempfile.TemporaryDirectory() as work:
        tables = {key: options[key] for key in ["data", "reference", "clean_data"] if key in options}
        yield options | {key: _as_file(own, Path(work, key)) for key, own in tables.items()}, Path(work)


def _as_file(data: Any, stem: Path) -> Any:
    if data is None or isinstance(data, str | os.PathLike):
        return data
    path = stem.with_suffix(".jsonl")
    if hasattr(data, "columns"):
        data.to_json(path, orient="records", lines=True)
        return path
    texts = listed(data)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"`{stem.name}` is a name, a path, a DataFrame or texts; save images in a folder")
    path.write_text("".join(json.dumps({"text": for_engine(text)}) + "\n" for text in texts))
    return path


def _execute(command: str, options: dict[str, Any], progress: bool | None, work: Path) -> tuple[Any, str]:
    try:
        with Listener(progress, hidden=f"Wrote {work}") as listener:
            report = _native.command([command, *words(command, options)], listener)
    except DriftwiseError as error:
        error.args = (str(error).replace(f"{work}{os.sep}", ""),)
        raise
    if report is None:
        raise DriftwiseError(f"`{command}` gave no result")
    return json.loads(report[0]), report[1].replace(f"{work}{os.sep}", "")


def run(
    data: Any = None,
    model: str | os.PathLike[str] | None = None,
    method: Method | None = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> RunResult:
    """Plays data through a method, with a simulated user, and scores it beside the frozen model.

    `data` is a name, a path, a DataFrame or a list of texts. The options are the flags of `driftwise run`,
    such as `shift`, `limit` and `save`, and the method's settings, such as `budget`.
    """
    with named(method) as name, with_files({"data": data, "model": model, **options}) as (options, work):
        fields, text = _execute("run", {"method": name, **options}, progress, work)
    return RunResult(fields, in_keywords(text))


def compare(
    data: Any = None,
    model: str | os.PathLike[str] | None = None,
    methods: Method | Iterable[Method | tuple[Method, dict[str, Any]]] | None = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> Comparison:
    """Says which methods help on labelled data, each with a paired interval.

    A method is a name, a function, or a pair of one of those and its settings. The options are the flags of
    `driftwise compare`.
    """
    with contextlib.ExitStack() as stack:
        specs = []
        for own in [methods] if isinstance(methods, str) or callable(methods) else methods or []:
            method, settings = own if isinstance(own, tuple) else (own, {})
            pairs = [f"{key}={word(value)}" for key, value in settings.items()]
            specs.append(":".join([str(stack.enter_context(named(method))), *pairs]))
        options, work = stack.enter_context(with_files({"data": data, "model": model, **options}))
        return Comparison(*_execute("compare", {"methods": specs or None, **options}, progress, work))


def drift(
    reference: Any,
    data: Any,
    model: str | os.PathLike[str] | None = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> DriftReport:
    """Says whether and how recent `data` differs from a `reference`, with no labels.

    The options are the flags of `driftwise drift`.
    """
    with with_files({"reference": reference, "data": data, "model": model, **options}) as (options, work):
        page = Path(options.get("out") or work / "report.html").expanduser()
        fields, text = _execute("drift", options | {"out": page}, progress, work)
        return DriftReport(fields, text, page.read_text(encoding="utf-8").replace(f"{work}{os.sep}", ""))
