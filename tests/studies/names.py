"""UiTTA's claims about text, on named entities, with intervals from resampling the sentences."""

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities

from .intervals import resamplings, verdict, with_interval
from .runs import Result, runner_from_arguments

# This is the stream NER of `uitta-constant --scale small`.
STREAM = "--data panx --domains ru,ar --scenario independent --limit 256"
LEARNING = "--set steps=1 --set lr=1e-5"
METHODS = {
    "Source": "--method source",
    "PL": f"--method pl {LEARNING}",
    "Tent": f"--method tent {LEARNING}",
    "UiTTA": f"--method uitta --set k=3 {LEARNING}",
    "Full": f"--method uitta --set k=3 --set alpha=0 {LEARNING}",
}
# Each says that UiTTA is ahead of this method by more than so many points.
CLAIMS = [
    ("UiTTA beats Source on text", "Source", 0),
    ("It beats PL", "PL", 0),
    ("It beats Tent", "Tent", 0),
    # In the paper's Table 3, the gate costs 0.3 to 1.4 points on text at this K.
    ("The gate is within 1.5 points of Full", "Full", -1.5),
]
TAGS = ["B-LOC", "B-ORG", "B-PER", "I-LOC", "I-ORG", "I-PER", "O"]


def span_counts(line: dict) -> tuple[int, int]:
    """The numerator and the denominator of F1, in one sentence."""
    true, predicted = (set(get_entities([TAGS[tag] for tag in line[key]])) for key in ("label", "prediction"))
    return 2 * len(true & predicted), len(true) + len(predicted)


def f1(result: Result) -> np.ndarray:
    """The mean over the languages. Every run gets the same resamplings, so differences are paired."""
    by_language = []
    for seed, language in enumerate(sorted(set(result.column("domain")))):
        counts = np.array([span_counts(line) for line in result.predictions if line["domain"] == language])
        hits, spans = (resamplings(len(counts), seed) @ counts).T
        by_language.append(hits / spans)
    scores = np.mean(by_language, 0)
    if not np.isclose(scores[0], 1 - result.summary["error"], atol=1e-5):
        raise ValueError("the run has another F1, so TAGS is not the model's list of classes")
    return 100 * scores


def main() -> None:
    runner = runner_from_arguments(__doc__)
    results = runner.run_all({name: f"{STREAM} {words}" for name, words in METHODS.items()})
    scores = {name: f1(result) for name, result in results.items()}
    rows = []
    for claim, other, by in CLAIMS:
        leads = scores["UiTTA"] - scores[other]
        rows.append([claim, f"UiTTA, K = 3 over {other}", with_interval(leads), verdict(leads, by)])
    runner.report("names-claims", ["Claim", "Compared", "Lead", "Verdict"], rows)


main()
