"""What volunteered labels do to a service, by how they were chosen.

It needs the sets below under $DRIFTWISE_DATA. `--only` runs those whose paths hold that text.
"""

import base64
import csv
import json
import os
import random
import subprocess
import tempfile
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path

from .runs import print_table, runner_from_arguments

SENTIMENT = "--model distilbert/distilbert-base-uncased-finetuned-sst-2-english"
OFFICE = "n02769748,n03063599,n03085013,n03642806,n03782006,n03792782,n03793489,n04009552"
SETS = {
    "finance/test.csv": SENTIMENT,
    "reviews/test.csv": SENTIMENT,
    "dynasent/test.csv": SENTIMENT,
    "office/amazon": f"--model timm/resnet18.a1_in1k --classes {OFFICE}",
}
SEEN, SCORED, BATCH = 600, 800, 32

# An input as a request has it, and its class.
Row = tuple[dict[str, str], int]


def read(path: Path) -> list[Row]:
    if path.is_dir():
        files = [
            (file, own) for own, name in enumerate(OFFICE.split(",")) for file in (path / name).iterdir()
        ]
        rows = {base64.b64encode(file.read_bytes()).decode(): own for file, own in sorted(files)}
        return [({"image": image}, own) for image, own in rows.items()]
    with path.open(encoding="utf-8") as table:
        is_second = {"negative": 0, "positive": 1, "not toxic": 0, "toxic": 1}
        return [({"text": row["text"]}, is_second[row["label"]]) for row in csv.DictReader(table)]


def post(address: str, route: str, body: dict) -> dict:
    connection = HTTPConnection(address)
    connection.request("POST", f"/v1/{route}", json.dumps(body))
    response = connection.getresponse()
    content = json.load(response)
    assert response.status == 200, content
    return content


def predict(address: str, rows: list[Row]) -> list[dict]:
    (kind,) = rows[0][0]
    batches = ([own[kind] for own, _ in rows[at : at + BATCH]] for at in range(0, len(rows), BATCH))
    return [own for batch in batches for own in post(address, "predict", {f"{kind}s": batch})["predictions"]]


def measure(address: str, rows: list[Row]) -> dict[str, str]:
    """Gives the accuracy on other rows after each kind of labels, and the rarest class's predicted share."""
    count = min(SEEN, len(rows) // 2)
    seen, scored = rows[:count], rows[count:][:SCORED]
    rarest = Counter(own for _, own in rows).most_common()[-1][0]
    pairs = list(zip(predict(address, seen), seen, strict=True))
    errors = [{"id": own["id"], "label": label} for own, (_, label) in pairs if own["class"] != label]
    by_input = [{**own, "label": label} for own, label in seen]
    kinds = {
        "None": [],
        "13 errors": errors[:13],
        "Every error": errors,
        "One class": [own for own in by_input if own["label"] == rarest],
        "200 at random": by_input[:200],
    }
    start, cells = post(address, "snapshots", {}), {}
    for name, labels in kinds.items():
        post(address, "feedback", {"labels": labels})
        # This waits until they are learned.
        post(address, "snapshots", {})
        found = [own["class"] for own in predict(address, scored)]
        right = sum(own == label for own, (_, label) in zip(found, scored, strict=True))
        cells[name] = f"{100 * right / len(found):.1f} ({100 * found.count(rarest) / len(found):.0f})"
        post(address, "rollback", start)
        gone = [{key: own[key] for key in own.keys() - {"label"}} | {"withdraw": True} for own in labels]
        post(address, "feedback", {"labels": gone})
    truth = 100 * sum(label == rarest for _, label in scored) / len(scored)
    return {"Scored": f"{len(scored)} ({truth:.0f})"} | cells


def main() -> None:
    runner, table = runner_from_arguments(__doc__), {}
    for name in filter(lambda name: runner.only in name, SETS):
        rows = read(Path(os.environ["DRIFTWISE_DATA"]) / "natural" / name)
        random.Random(0).shuffle(rows)
        with tempfile.TemporaryDirectory() as state:
            words = f"serve --port 0 --device cpu --set budget=0 {SETS[name]} --state".split()
            with subprocess.Popen(
                [runner.binary, *words, state], stdout=subprocess.PIPE, text=True
            ) as server:
                try:
                    assert server.stdout
                    table[name] = measure(server.stdout.readline().split("/")[2], rows)
                finally:
                    server.terminate()
    headings = ["Data", *next(iter(table.values()))]
    print_table(headings, [[name, *cells.values()] for name, cells in table.items()])


if __name__ == "__main__":
    main()
