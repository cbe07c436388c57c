"""How much of UiTTA's continual gain is memory of images that were answered in an earlier domain.

A fifth of the images lose their labels, so nobody ever answers about them. What they still gain over
the constant stream is no memory of answers.
"""

import io

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from .runs import Result, Runner, runner_from_arguments

STREAM = "--model cifar10-resnet20 --method uitta --set k=5 --shift all:5"
WITHHELD_EVERY = 5
SIDE = 32


def png(planes: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(planes.reshape(3, SIDE, SIDE).transpose(1, 2, 0)).save(file, "PNG")
    return file.getvalue()


def write_data(runner: Runner) -> tuple[np.ndarray, np.ndarray]:
    """Returns each image's label, and whether the file withholds it."""
    (batch,) = runner.fetch("cifar10").rglob("test_batch.bin")
    records = np.fromfile(batch, np.uint8).reshape(-1, 1 + 3 * SIDE * SIDE)
    labels, withheld = records[:, 0].astype(int), np.arange(len(records)) % WITHHELD_EVERY == 0
    columns = {"image": [png(record[1:]) for record in records], "label": np.where(withheld, -1, labels)}
    pyarrow.parquet.write_table(pyarrow.table(columns), runner.folder / "withheld.parquet")
    return labels, withheld


def errors(result: Result, labels: np.ndarray) -> np.ndarray:
    """Each image's error over the domains, in percent."""
    index, predicted = (
        np.array([line[key] for line in result.predictions]) for key in ("index", "prediction")
    )
    return 100 * np.bincount(index, predicted != labels[index]) / np.bincount(index)


def margin(*groups: np.ndarray) -> float:
    """The 95% margin of one group's mean, or of the difference between two."""
    return 1.96 * sum(group.var(ddof=1) / len(group) for group in groups) ** 0.5


def main() -> None:
    runner = runner_from_arguments(__doc__)
    labels, withheld = write_data(runner)
    runs = {
        "constant": f"{STREAM} --data cifar10 --scenario independent",
        "continual": f"{STREAM} --data withheld.parquet",
    }
    constant, continual = (errors(result, labels) for result in runner.run_all(runs).values())
    gain = constant - continual
    rows = [
        [
            name,
            f"{images.sum():,}",
            f"{constant[images].mean():.1f}",
            f"{continual[images].mean():.1f}",
            f"{gain[images].mean():+.1f} ± {margin(gain[images]):.1f}",
        ]
        for name, images in [("May be answered", ~withheld), ("Never answered", withheld)]
    ]
    memory = gain[~withheld].mean() - gain[withheld].mean()
    rows.append(
        ["The difference", "", "", "", f"{memory:+.1f} ± {margin(gain[~withheld], gain[withheld]):.1f}"]
    )
    runner.report("answered-images", ["Images", "Count", "Constant, error", "Continual, error", "Gain"], rows)


main()
