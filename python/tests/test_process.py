"""Threads, signals, forks and the command."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np
import pytest
from support import SCRIPT, images

import driftwise
from driftwise import Adapter

ENDLESS = {"method": "tent", "batch": 10, "rounds": 100}


def test_it_needs_only_numpy():
    assert [own.split(">")[0] for own in metadata.requires("driftwise")] == ["numpy"]
    code = "import driftwise, sys; driftwise.run(limit=5); assert not {'pandas', 'PIL'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_share_an_adapter():
    pixels, labels = images(240)
    adapter = Adapter("starter-resnet", "calibrate", batch=8, budget=0.2)

    def work(part):
        predictions = adapter.predict(pixels[part::6])
        for prediction, label in zip(predictions, labels[part::6], strict=True):
            if prediction.question:
                adapter.teach(prediction, label)
        return [
            (own.position, own.class_index == label)
            for own, label in zip(predictions, labels[part::6], strict=True)
        ]

    with ThreadPoolExecutor(6) as pool:
        positions, are_right = zip(*sum(pool.map(work, range(6)), []), strict=True)
    assert sorted(positions) == list(range(240)) and np.mean(are_right) > 0.8


def test_other_threads_run_during_a_run_and_ctrl_c_ends_it_with_its_snapshot():
    # With the GIL held, the timer's thread could never send the signal.
    def interrupt():
        while not os.path.exists("p.jsonl") and not any(
            own.startswith(".") or "p.jsonl" in own for own in os.listdir()
        ):
            time.sleep(0.05)
        time.sleep(1)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        driftwise.run(save="stopped", predictions="p.jsonl", **ENDLESS)
    assert Adapter.load("stopped").config["method"] == "tent"


def test_predictions_go_on_after_ctrl_c():
    pixels, _ = images(2000)
    predictions = Adapter("starter-resnet", "source", batch=10).predict([*pixels] * 3)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        predictions.probabilities  # noqa: B018
        time.sleep(60)
    assert predictions.labels == predictions.labels[:2000] * 3


def test_a_bar_shows_only_when_it_is_wanted(capsys):
    driftwise.run(method="source", limit=20, batch=10, progress=True)
    assert "] 10/60 " in capsys.readouterr().err
    driftwise.run(method="source", limit=20, batch=10)
    assert capsys.readouterr().err == ""


def in_a_fork(_):
    try:
        Adapter("starter-resnet")
    except driftwise.DriftwiseError as error:
        return (
            str(error),
            driftwise.corrupt(np.zeros((8, 8)), "fog").shape,
            driftwise.Corrector(2).predict([[0, 3]]).labels,
        )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_can_corrupt_and_correct_and_is_told_why_it_can_not_adapt():
    Adapter("starter-resnet")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        message, shape, labels = pool.apply_async(in_a_fork, [0]).get(60)
    assert '"spawn"' in message and (shape, labels) == ((8, 8), [1])


def test_the_command_has_the_binarys_exit_statuses_and_starts_its_workers():
    assert subprocess.run([SCRIPT, "run", "--nonsense"], capture_output=True).returncode == 2
    module = [sys.executable, "-m", "driftwise"]
    subprocess.run(
        [*module, "bench", "smoke", "--limit", "2", "--out", "results"], check=True, capture_output=True
    )
    assert os.path.exists("results/report.md")


def test_the_command_serves_the_page_and_stops_at_ctrl_c():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {key: own for key, own in os.environ.items() if not key.startswith("DRIFTWISE_")}
    # The site then has the built-in streams alone, and nothing is downloaded.
    environment |= {
        "DRIFTWISE_CACHE": "cache",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": "hub",
        "no_proxy": "127.0.0.1",
    }
    environment["DRIFTWISE_MIRROR"] = f"http://127.0.0.1:{port}/nothing"
    with subprocess.Popen(
        [SCRIPT, "serve", "--port", str(port)],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        try:
            next(line for line in server.stdout if f"127.0.0.1:{port}/" in line and "nothing" not in line)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b".wasm" in direct.open(f"http://127.0.0.1:{port}/").read()
            assert direct.open(f"http://127.0.0.1:{port}/worker_bg.wasm").read(4) == b"\0asm"
            server.send_signal(signal.SIGINT)
            assert server.wait(60) in (0, 130)
        finally:
            server.kill()
