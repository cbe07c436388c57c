"""Whether STAF's and Tent's gains on noisy comments are more than a moved decision threshold."""

import csv
import json
import math
import random
import struct
from pathlib import Path

from .intervals import SCORES, Stream, describe, paired_difference
from .runs import Result, Runner, print_table, runner_from_arguments

MOST_CHARACTERS = 100
DOMAIN, PAPERS_DOMAIN, PAPERS_RATE = 500, 133_782, 1e-5
STREAM = "--shift clean,all:5,clean"
TUNING_STREAM = "--data tuning.csv --shift clean,keyboard:5,ocr:5 --limit 240"
RATES = [1e-4, 1e-3, 1e-2]
# What the part `tuning` chose. It stands here so that the other parts can run without that one.
TUNED = [("tent", 1e-3), ("staf", 1e-3)]
# `toxicity` was trained on comments of which 45% were toxic, and its bias was then set for 10%.
TRAINED_SHARE, CORRECTED_SHARE = 0.45, 0.1
MODEL = "eager.safetensors"


def write_data(runner: Runner) -> None:
    """The short comments of `val` and `test`, and of the rows kept for tuning, thinned to 10% toxic."""
    with open(runner.fetch("civilcomments"), newline="") as file:
        rows = list(csv.DictReader(file))
    parts = {split: [row for row in rows if row["split"] == split] for split in ("train", "val", "test")}
    parts["tuning"] = parts.pop("train")[-2000:]
    for name, part in parts.items():
        short = [row for row in part if len(row["comment_text"]) <= MOST_CHARACTERS]
        if name == "tuning":
            harmless = [row for row in short if float(row["toxicity"]) < 0.5]
            toxic = [row for row in short if float(row["toxicity"]) >= 0.5]
            short = harmless + random.Random(0).sample(toxic, len(harmless) // 9)
        with open(runner.folder / f"{name}.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, [key for key in rows[0] if key != "split"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(short)


def log_odds(share: float) -> float:
    return math.log(share / (1 - share))


def write_eager_model(folder: Path) -> None:
    """`toxicity` with the bias that training gave it. Like the paper's model, it says toxic too often."""
    adapter = bytearray((Path(__file__).parents[2] / "native/starter/toxicity.safetensors").read_bytes())
    (length,) = struct.unpack_from("<Q", adapter)
    toxic = 8 + length + json.loads(adapter[8 : 8 + length])["classifier.bias"]["data_offsets"][0] + 4
    (bias,) = struct.unpack_from("<f", adapter, toxic)
    struct.pack_into("<f", adapter, toxic, bias + log_odds(TRAINED_SHARE) - log_odds(CORRECTED_SHARE))
    (folder / MODEL).write_bytes(adapter)


def tune(runner: Runner) -> None:
    """Shows each method's best rate by the paper's score, which is accuracy."""
    stream = f"{TUNING_STREAM} --model {MODEL}"
    tried = {
        f"tuning-{method}-{rate:g}": f"{stream} --method {method} --set lr={rate}"
        for method in ("staf", "tent")
        for rate in RATES
    }
    results = runner.run_all(tried)
    scores = {
        method: [results[f"tuning-{method}-{rate:g}"].summary["metrics"]["accuracy"] for rate in RATES]
        for method in ("tent", "staf")
    }
    rows = [[method, *(f"{100 * score:.1f}" for score in found)] for method, found in scores.items()]
    print_table(["Tuning accuracy", *(f"{rate:g}" for rate in RATES)], rows)


def report(title: str, source: Result, results: dict[str, Result]) -> None:
    frozen = Stream.of(source)
    rows = [["Source", *(describe(score, frozen) for score in SCORES), "", ""]]
    for name, result in results.items():
        own = Stream.of(result)
        moved = frozen.with_threshold_like(own)
        changes = [paired_difference(score, own, frozen) for score in SCORES]
        beyond = [paired_difference(score, own, moved) for score in ("accuracy", "balanced accuracy")]
        rows.append([name, *changes, *beyond])
    majority = 100 * source.summary["metrics"]["majority_accuracy"]
    print(f"{title}: {frozen.describe_sample()}; always harmless scores {majority:.1f}\n")
    print_table(["", *SCORES, "accuracy over moved Source", "balanced accuracy over moved Source"], rows)
    keys = ("accuracy", "balanced_accuracy", "predicted_positive", "auc", "worst_group_accuracy")
    for key in (key for key in keys if key in source.summary["metrics"]):
        by_domain = [
            [name, *(f"{100 * domain['metrics'][key]:.1f}" for domain in result.summary["domains"])]
            for name, result in ({"Source": source} | results).items()
        ]
        print_table([key, *(domain["name"] for domain in source.summary["domains"])], by_domain)


def main() -> None:
    runner = runner_from_arguments(__doc__)
    write_data(runner)
    write_eager_model(runner.folder)
    if runner.only in "tuning":
        tune(runner)
    papers = [("tent", PAPERS_RATE), ("staf", PAPERS_RATE)]
    scaled = ("tent", round(PAPERS_RATE * PAPERS_DOMAIN / DOMAIN, 4))
    # `test` has several times the share of toxic comments, so fewer will do.
    for split, samples, methods in [("val", DOMAIN, [*papers, *TUNED, scaled]), ("test", 200, TUNED)]:
        if runner.only not in split:
            continue
        stream, prefix = f"--data {split}.csv --model {MODEL} {STREAM} --limit {samples}", f"{split}-"
        # Alone and on every core, since it also makes the translations.
        source = runner.run(f"{prefix}source", f"{stream} --method source", threads=0)
        runs = {
            f"{prefix}{method}-{rate:g}": f"{stream} --method {method} --set lr={rate}"
            for method, rate in sorted(methods)
        }
        results = {name.removeprefix(prefix): result for name, result in runner.run_all(runs).items()}
        report(split, source, results)


main()
