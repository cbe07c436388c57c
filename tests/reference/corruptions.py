"""Each corruption at each severity, small and large: its pixels, or statistics if it is random."""

import json
from pathlib import Path

import numpy as np
import torch

from . import shifts
from .data import shared

FIXED = {
    "defocus_blur",
    "zoom_blur",
    "brightness",
    "contrast",
    "pixelate",
    "jpeg_compression",
    "gaussian_blur",
    "saturate",
}
DRAWS = 200
# Every so many values are kept, to keep the file small.
STRIDE = 11


def statistics(result: np.ndarray, clean: np.ndarray) -> list[float]:
    """Each channel's mean, the mean change, the mean squared change, and the roughness down and across."""
    change = result - clean
    roughness = [np.abs(np.diff(result, axis=axis)).mean() for axis in (0, 1)]
    return [*result.mean((0, 1)), np.abs(change).mean(), np.sqrt((change**2).mean()), *roughness]


def examples() -> dict[str, torch.Tensor]:
    results = {}
    for name, by_side in json.loads(Path(__file__).with_suffix(".json").read_text()).items():
        for side, levels in by_side.items():
            y, x, channel = np.mgrid[: int(side), : int(side), :3]
            clean = np.floor(
                128 + 50 * np.sin(x / 4 + channel) + 40 * np.cos(y / 3) + 25 * np.sin(x * y / 37)
            )
            results[f"clean {side}"] = torch.tensor(clean).half()
            for level, constants in enumerate(levels if name != "frost" or shared() else [], 1):
                corrupt = getattr(shifts, name)
                runs = [
                    shifts.to_bytes(corrupt(clean / 255, *constants))
                    for _ in range(1 if name in FIXED else DRAWS)
                ]
                if name in FIXED:
                    results[f"pixels {side} {name}:{level}"] = torch.tensor(
                        runs[0].flatten()[::STRIDE]
                    ).half()
                else:
                    table = torch.tensor([statistics(run.astype(float), clean) for run in runs]).float()
                    results[f"statistics {side} {name}:{level}"] = torch.stack([table.mean(0), table.std(0)])
    return results
