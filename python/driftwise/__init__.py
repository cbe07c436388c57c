"""Adapts a model to drifting input while it predicts.

`Adapter` is for the models that driftwise runs, and `Corrector` for the scores of any other.
`run`, `compare` and `drift` are the commands of those names.
"""

from ._adapter import Adapter
from ._commands import compare, drift, run
from ._corrector import Corrector
from ._errors import DriftwiseError, InputError
from ._native import __version__
from ._predictions import Prediction, Predictions, Question
from ._results import Comparison, DriftReport, RunResult
from ._streams import Batch, SimulatedUser, Stream, corrupt

__all__ = [
    "Adapter",
    "Batch",
    "Comparison",
    "Corrector",
    "DriftReport",
    "DriftwiseError",
    "InputError",
    "Prediction",
    "Predictions",
    "Question",
    "RunResult",
    "SimulatedUser",
    "Stream",
    "__version__",
    "compare",
    "corrupt",
    "drift",
    "run",
]
