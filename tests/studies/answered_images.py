"""How much of UiTTA's continual gain is memory of images that were answered in an earlier domain.

The stream is played again with the labels of a fifth of the images withheld, so nobody answers about them.
Every image loses a little from the missing answers. What that fifth loses beyond the others was memory.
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
    index, predicted = (np.array(result.column(key)) for key in ("index", "prediction"))
    return 100 * np.bincount(index, predicted != labels[index]) / np.bincount(index)


def margin(*groups: np.ndarray) -> float:
    """The 95% margin of one group's mean, or of the difference between two."""
    return 1.96 * sum(group.var(ddof=1) / len(group) for group in groups) ** 0.5


def main() -> None:
    runner = runner_from_arguments(__doc__)
    labels, withheld = write_data(runner)
    runs = {"answered": f"{STREAM} --data cifar10", "withheld": f"{STREAM} --data withheld.parquet"}
    before, after = (errors(result, labels) for result in runner.run_all(runs).values())
    rise = after - before
    rows = [
        [
            name,
            f"{images.sum():,}",
            f"{before[images].mean():.1f}",
            f"{after[images].mean():.1f}",
            f"{rise[images].mean():+.1f} ± {margin(rise[images]):.1f}",
        ]
        for name, images in [("The fifth", withheld), ("The others", ~withheld)]
    ]
    memory = rise[withheld].mean() - rise[~withheld].mean()
    rows.append(["Memory", "", "", "", f"{memory:+.1f} ± {margin(rise[withheld], rise[~withheld]):.1f}"])
    runner.report("answered-images", ["Images", "Count", "Error", "With the fifth withheld", "Rise"], rows)


main()
