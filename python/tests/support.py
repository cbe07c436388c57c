"""What several tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import driftwise

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures"
TEXT_MODEL = FIXTURES / "encoders/bert-classification"
COMMENTS = ROOT / "native/starter/comments.csv"
SCRIPT = Path(sys.executable).with_name("driftwise")

needs_data = pytest.mark.skipif("DRIFTWISE_DATA" not in os.environ, reason="needs DRIFTWISE_DATA and the hub")


def command(*words):
    """Runs the native binary where `./dev test` names it, and else the package's command."""
    program = os.environ.get("DRIFTWISE_BINARY", SCRIPT)
    return subprocess.run([program, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().split("\n") if line]


def images(count, shift="clean"):
    (batch,) = driftwise.Stream("starter-images", shift=shift, limit=count, batch=count)
    return batch.inputs, batch.labels


def answered(learner, predictions, labels):
    for prediction, label in zip(predictions, labels, strict=True):
        if prediction.question:
            learner.teach(prediction, label=label)
    return predictions


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def entropy(logits, answers):
    p = softmax(logits.astype(float))
    return -p * (np.log(p) - (p * np.log(p)).sum(axis=1, keepdims=True)) / len(p)
