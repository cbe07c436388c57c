"""Time and peak memory on a stream or a file, and on one ten times as long.

Time should grow no more than tenfold, and memory hardly at all. Parquet is left out without pyarrow.
"""

import argparse
import csv
import importlib.util
import itertools
import json
import os
import random
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .runs import print_table

ROOT = Path(__file__).parents[2]
GROWTH = 10
# What the tiny image model reads.
SIDE = 28
SEVERITIES = 5
# Streams repeat their domains, of so many samples each.
DOMAIN = 200
TINY_TEXT = ["--model", str(ROOT / "tests/fixtures/encoders/bert-classification")]
TINY_IMAGES = ["--model", str(ROOT / "tests/fixtures/tiny-colour.safetensors")]

# Writes an input of so many samples into a folder, and gives the flags that play all of it.
Maker = Callable[[Path, int], list[str]]


def comments(count: int) -> Iterator[dict[str, str]]:
    """The starter's, numbered so that no two are alike."""
    with (ROOT / "native/starter/comments.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for number, row in zip(range(count), itertools.cycle(rows)):
        yield {"text": f"{row['text']} {number}", "label": row["label"]}


def image_stream(_: Path, count: int) -> list[str]:
    return stream("starter-images", ["gaussian_noise", "fog", "contrast", "zoom_blur", "snow"], count)


def text_stream(_: Path, count: int) -> list[str]:
    return [*stream("starter-comments", ["keyboard", "ocr"], count), *TINY_TEXT]


def stream(data: str, shifts: list[str], count: int) -> list[str]:
    rounds = max(count // (DOMAIN * len(shifts)), 1)
    limit = count // (rounds * len(shifts))
    return f"--data {data} --shift {','.join(shifts)} --limit {limit} --rounds {rounds}".split()


def csv_file(folder: Path, count: int) -> list[str]:
    with (folder / "data.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["text", "label"])
        writer.writeheader()
        writer.writerows(comments(count))
    return ["--data", "data.csv", *TINY_TEXT]


def json_lines(folder: Path, count: int) -> list[str]:
    with (folder / "data.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in comments(count))
    return ["--data", "data.jsonl", *TINY_TEXT]


def text_lines(folder: Path, count: int) -> list[str]:
    with (folder / "data.txt").open("w", encoding="utf-8") as file:
        file.writelines(row["text"] + "\n" for row in comments(count))
    return ["--data", "data.txt", *TINY_TEXT]


def parquet_file(folder: Path, count: int) -> list[str]:
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(comments(count))), folder / "data.parquet")
    return ["--data", "data.parquet", *TINY_TEXT]


def npy_header(shape: tuple[int, ...]) -> bytes:
    description = repr({"descr": "|u1", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(description)) + description.encode()


def npy_files(folder: Path, count: int) -> list[str]:
    """In CIFAR-C's layout, where one file holds every severity."""
    (folder / "data").mkdir()
    draws, labels = random.Random(0), bytes(row % 10 for row in range(count // SEVERITIES)) * SEVERITIES
    (folder / "data/labels.npy").write_bytes(npy_header((len(labels),)) + labels)
    with (folder / "data/fog.npy").open("wb") as file:
        file.write(npy_header((len(labels), SIDE, SIDE, 3)))
        file.writelines(draws.randbytes(SIDE * SIDE * 3) for _ in labels)
    shifts = ",".join(f"fog:{level + 1}" for level in range(SEVERITIES))
    return ["--data", "data", "--shift", shifts, *TINY_IMAGES]


def png(draws: random.Random) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + draws.randbytes(SIDE * 3) for _ in range(SIDE)), level=0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def image_folder(folder: Path, count: int) -> list[str]:
    draws = random.Random(0)
    for number in range(count):
        path = folder / f"data/{number % 10}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png(draws))
    return ["--data", "data", *TINY_IMAGES]


@dataclass
class Case:
    title: str
    make: Maker
    samples: int
    method: str = "source"


CASES = [
    Case("Image stream, Tent", image_stream, 4_000, "tent"),
    Case("Image stream, UiTTA", image_stream, 1_000, "uitta"),
    Case("Image stream, thrift", image_stream, 1_000, "thrift"),
    Case("Text stream, STAF", text_stream, 2_000, "staf"),
    Case("CSV", csv_file, 20_000),
    Case("JSON Lines", json_lines, 20_000),
    Case("Text lines", text_lines, 20_000),
    Case("Parquet", parquet_file, 20_000),
    Case("npy", npy_files, 10_000),
    Case("Folder of images", image_folder, 5_000),
]


@dataclass
class Figures:
    samples: int
    seconds: float
    mebibytes: float


def measure(binary: Path, case: Case, samples: int) -> Figures:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child's peak starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            flags = pool.submit(case.make, folder, samples).result()
        words = f"run --json --device cpu --no-source --method {case.method} --predictions out.jsonl".split()
        result, log = folder / "result.json", folder / "log"
        with result.open("wb") as stdout, log.open("wb") as stderr:
            started = time.monotonic()
            run = subprocess.Popen([binary, *words, *flags], cwd=folder, stdout=stdout, stderr=stderr)
            _, status, usage = os.wait4(run.pid, 0)
            seconds, run.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        if run.returncode:
            sys.exit(f"{case.title}: driftwise ended with status {run.returncode}\n{log.read_text()}")
        played = json.loads(result.read_bytes())["samples"]
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Figures(played, seconds, peak_bytes / 2**20)


def compare(binary: Path, case: Case, scale: float) -> list[str]:
    print(case.title, file=sys.stderr)
    samples = round(scale * case.samples)
    short, long = (measure(binary, case, times * samples) for times in [1, GROWTH])
    return [
        case.title,
        f"{short.samples:,} → {long.samples:,}",
        f"{short.seconds:.1f} → {long.seconds:.1f}",
        f"{long.seconds / short.seconds:.1f}×",
        f"{short.mebibytes:.0f} → {long.mebibytes:.0f}",
        f"{long.mebibytes / short.mebibytes:.2f}×",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--only", default="", help="run only the cases whose titles hold this")
    arguments = parser.parse_args()
    cases = [case for case in CASES if arguments.only.lower() in case.title.lower()]
    if not importlib.util.find_spec("pyarrow"):
        cases = [case for case in cases if case.make is not parquet_file]
    rows = [compare(arguments.binary.resolve(), case, arguments.scale) for case in cases]
    print_table(["Input", "Samples", "Seconds", "Growth", "Peak MiB", "Growth"], rows)


if __name__ == "__main__":
    main()
