"""Runs of the binary that are kept in a folder, so that a study goes on from where it stopped.

A run is known by its name alone. Delete the folder after changing a study, a model or the engine.
"""

import argparse
import csv
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Result:
    summary: dict
    predictions: list[dict]

    def column(self, key: str) -> list:
        return [line[key] for line in self.predictions]


@dataclass
class Runner:
    binary: str
    folder: Path
    # A study in parts runs those whose names hold this.
    only: str

    def fetch(self, name: str) -> Path:
        line = subprocess.check_output([self.binary, "fetch", name], text=True)
        return Path(line.strip().removeprefix(f"{name}: "))

    def run(self, name: str, words: str, threads: int = 1) -> Result:
        summary, predictions = self.folder / f"{name}.json", self.folder / f"{name}.jsonl"
        if not summary.exists():
            command = [self.binary, "run", "--json", "--no-source", "--device", "cpu", *words.split()]
            done = subprocess.run(
                [*command, "--predictions", predictions.name, "--probabilities"],
                cwd=self.folder,
                env=os.environ | {"RAYON_NUM_THREADS": str(threads)},
                stdout=subprocess.PIPE,
                check=True,
            )
            summary.write_bytes(done.stdout)
        lines = predictions.read_text().split("\n")[:-1]
        return Result(json.loads(summary.read_text()), [json.loads(line) for line in lines])

    def run_all(self, runs: dict[str, str]) -> dict[str, Result]:
        """A run to a core, which wastes less on small batches than threads do."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(runs, pool.map(self.run, runs, runs.values()), strict=True))

    def report(self, name: str, headings: list[str], rows: list[list[str]]) -> None:
        """Prints a table, and keeps it where `./dev results` looks in this folder."""
        print_table(headings, rows)
        (self.folder / "tables").mkdir(exist_ok=True)
        with open(self.folder / "tables" / f"{name}.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([headings, *rows])


def runner_from_arguments(description: str | None) -> Runner:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--out", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--only", default="", help="run only this part")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    return Runner(arguments.binary, arguments.out, arguments.only)


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    for cells in [headings, ["---"] + ["--:"] * (len(headings) - 1), *rows]:
        print("|", " | ".join(cells), "|")
    print(flush=True)
