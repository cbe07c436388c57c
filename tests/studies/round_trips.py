"""How much of a comment survives back-translation: chrF against the original, and examples to read."""

import csv
import subprocess

import sacrebleu

from .runs import runner_from_arguments

COMMENTS, SHOWN = 60, 30


def main() -> None:
    runner = runner_from_arguments(__doc__)
    texts = {}
    # `corrupt` writes no clean copy, so the originals are read from the data.
    originals, copy = runner.fetch("civilcomments"), runner.folder / "back.csv"
    if not copy.exists():
        words = f"corrupt --data civilcomments --split val --limit {COMMENTS} --shift back_translation --out"
        subprocess.run([runner.binary, *words.split(), str(copy)], check=True)
    for name, path in [("before", originals), ("after", copy)]:
        with open(path, newline="") as file:
            texts[name] = [row["comment_text"] for row in csv.DictReader(file) if row["split"] == "val"][
                :COMMENTS
            ]
    pairs = list(zip(texts["before"], texts["after"], strict=True))
    for before, after in sorted(pairs, key=lambda pair: len(pair[0]))[:SHOWN]:
        print(f"{before!r}\n{after!r}\n")
    unchanged = sum(before == after for before, after in pairs)
    chrf = sacrebleu.corpus_chrf(texts["after"], [texts["before"]])
    print(f"{chrf} on {COMMENTS} comments; {unchanged} unchanged")


main()
