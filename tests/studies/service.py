"""Loads the HTTP API with clients, beside the frozen model's. Any error but 429 fails it."""

import argparse
import csv
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

COMMENTS = Path(__file__).parents[2] / "native/starter/comments.csv"
STRETCHES = 5


class Client:
    """One connection. It sends a comment, answers any question from its label, and at once sends the next."""

    def __init__(self, address: str) -> None:
        self.connection = HTTPConnection(address, timeout=120)
        self.statuses: Counter[int] = Counter()
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)

    def post(self, route: str, body: dict) -> dict | None:
        started = time.monotonic()
        self.connection.request("POST", f"/v1/{route}", json.dumps(body))
        response = self.connection.getresponse()
        content = json.load(response)
        self.statuses[response.status] += 1
        if response.status != 200:
            time.sleep(float(response.getheader("Retry-After", "0")))
            return None
        self.seconds[route].append(time.monotonic() - started)
        return content

    def work(self, rows: list[dict[str, str]], seed: int, end: float) -> None:
        draws = random.Random(seed)
        while time.monotonic() < end:
            row = draws.choice(rows)
            content = self.post("predict", {"text": row["text"]})
            if content and (question := content["predictions"][0]["question"]):
                self.post("feedback", {"id": question["id"], "label": row["label"]})


def peak_megabytes(pid: int, end: float) -> int:
    peak = 0
    while time.monotonic() < end:
        peak = max(peak, int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])))
        time.sleep(0.5)
    return peak // 1024


def load(pid: int, address: str, count: int, seconds: int) -> tuple[list[Client], list[int]]:
    with COMMENTS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    clients, start = [Client(address) for _ in range(count)], time.monotonic()
    with ThreadPoolExecutor(count) as pool:
        jobs = [pool.submit(client.work, rows, seed, start + seconds) for seed, client in enumerate(clients)]
        peaks = [peak_megabytes(pid, start + seconds * (part + 1) / STRETCHES) for part in range(STRETCHES)]
        for job in jobs:
            job.result()
    return clients, peaks


def serve_and_load(words: list[str], count: int, seconds: int) -> tuple[list[Client], list[int]]:
    with tempfile.TemporaryDirectory() as state:
        with subprocess.Popen([*words, "--state", state], stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                loaded = load(server.pid, server.stdout.readline().split("/")[2], count, seconds)
            finally:
                server.terminate()
    if server.returncode:
        sys.exit(f"the service ended with the status {server.returncode}")
    return loaded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other words go to `driftwise serve`.")
    parser.add_argument("--binary", required=True)
    parser.add_argument("--model", default="toxicity")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=150)
    arguments, flags = parser.parse_known_args()
    words = [arguments.binary, "serve", "--port", "0", "--model", arguments.model]

    def frozen_rate() -> float:
        seconds = max(arguments.seconds // 10, 1)
        clients, _ = serve_and_load([*words, "--method", "source"], arguments.clients, seconds)
        return sum(len(client.seconds["predict"]) for client in clients) / seconds

    # The frozen model runs before and after, in case the machine's speed changes.
    before = frozen_rate()
    clients, peaks = serve_and_load([*words, *flags], arguments.clients, arguments.seconds)
    frozen = (before + frozen_rate()) / 2

    statuses = sum((client.statuses for client in clients), Counter[int]())
    print(f"{arguments.clients} clients for {arguments.seconds} s. Responses by status: {dict(statuses)}")
    for route in ["predict", "feedback"]:
        times = [1000 * value for client in clients for value in client.seconds[route]]
        if len(times) > 1:
            cuts = statistics.quantiles(times, n=100, method="inclusive")
            shown = ", ".join(f"p{cut} {cuts[cut - 1]:.0f}" for cut in [50, 90, 99])
            print(
                f"{route}: {len(times) / arguments.seconds:.1f} a second; ms: {shown}, most {max(times):.0f}"
            )
    rate = sum(len(client.seconds["predict"]) for client in clients) / arguments.seconds
    print(f"That is {rate / frozen:.0%} of the frozen model's {frozen:.1f} predictions a second.")
    print(f"Peak MiB in each fifth of the time: {peaks}")
    sys.exit(bool(statuses.keys() - {200, 429}))


main()
