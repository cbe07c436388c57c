"""Times the Python package beside the command line on one stream, and its Corrector on rows of scores."""

import argparse
import json
import subprocess
import time

import numpy as np

import driftwise

from .runs import print_table

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# The data, the model, the shift, the method and the samples of each stream.
STREAMS = [
    ("starter-images", "starter-resnet", "fog:5", "source", 2000),
    ("starter-images", "starter-resnet", "fog:5", "thrift", 2000),
    ("cifar10", "cifar10-resnet20", "fog:5", "tent", 2000),
    ("finance", SST2, "clean", "thrift", 320),
]
BATCH, CLASSES, FEATURES, ROWS, CALLS = 32, 10, 768, 4096, 50


def by_command(
    binary: str, data: str, model: str, shift: str, method: str, limit: int
) -> tuple[float, float]:
    """Returns the seconds and the error. Neither side counts the time to load."""
    flags = f"--data {data} --model {model} --shift {shift} --method {method} --limit {limit} --batch {BATCH}"
    command = [binary, "run", "--json", "--no-source", "--device", "cpu", *flags.split()]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result["seconds"], result["error"]


def by_adapter(data: str, model: str, shift: str, method: str, limit: int) -> tuple[float, float]:
    adapter, user = driftwise.Adapter(model, method, batch=BATCH, device="cpu"), driftwise.SimulatedUser()
    batches = iter(driftwise.Stream(data, model, shift=shift, limit=limit, batch=BATCH))
    batch: driftwise.Batch | None = next(batches)
    started, errors = time.perf_counter(), 0
    while batch:
        for prediction, label in zip(adapter.predict(batch.inputs), batch.labels.tolist(), strict=True):
            user.answer(adapter, prediction, label)
            errors += prediction.class_index != label
        last, batch = batch, next(batches, None)
    # This makes it learn from the last batch, as a run does.
    adapter.predict(last.inputs[:1])
    return time.perf_counter() - started, errors / limit


def corrected_rows_a_second() -> float:
    """It has learned a whole head from 200 answers first."""
    features = np.random.default_rng(0).standard_normal((ROWS, FEATURES), np.float32)
    logits, labels = (
        3 * features[:, :CLASSES],
        (features[:, :CLASSES] + features[:, -CLASSES:]).argmax(axis=1),
    )
    corrector = driftwise.Corrector(CLASSES)
    for prediction, label in zip(corrector.predict(logits, features), labels, strict=True):
        if prediction.question:
            corrector.teach(prediction, label)
    started = time.perf_counter()
    count = sum(len(corrector.predict(logits, features).labels) for _ in range(CALLS))
    return count / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--repeats", type=int, default=7)
    arguments, rows = parser.parse_args(), []
    for stream in STREAMS:
        pairs = [
            (by_command(arguments.binary, *stream), by_adapter(*stream)) for _ in range(arguments.repeats)
        ]
        (theirs, error), (ours, own_error) = map(min, zip(*pairs, strict=True))
        if abs(error - own_error) > 1e-9:
            raise SystemExit(f"the two did different work on {stream}: errors of {error} and {own_error}")
        name = f"{stream[3]} on {stream[4]:,} of {stream[0]}"
        rows.append([name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{ours / theirs - 1:+.1%}"])
    print_table(["Stream", "Command", "Adapter", "Added"], rows)
    print(f"Corrector: {corrected_rows_a_second():,.0f} rows a second")


if __name__ == "__main__":
    main()
