"""Whether STAF's and Tent's gains on noisy comments are more than a moved decision threshold."""

import csv
import subprocess

from .comments import SCORES, Stream
from .intervals import verdict, with_interval
from .runs import Runner, runner_from_arguments

MOST_CHARACTERS = 100
DOMAIN, PAPERS_DOMAIN, PAPERS_RATE = 500, 133_782, 1e-5
# At this rate Tent's weights can move as far over our stream as they do over the paper's.
SCALED_RATE = round(PAPERS_RATE * PAPERS_DOMAIN / DOMAIN, 4)
MODEL = "tuned"
# WILDS's recipe is the default, which we shorten to two epochs of the short comments.
TRAINING = f"train full --data civilcomments --max-characters {MOST_CHARACTERS} --epochs 2 --device cpu"
# These are the strengths of the suites `staf-*`.
NOISES = "clean,keyboard:2,back_translation:5,ocr:2,spelling:2,synonym:2"
STREAMS = {
    "continual": f"--data val.csv --shift {NOISES},clean --limit {DOMAIN}",
    "independent": f"--data val.csv --shift {NOISES} --scenario independent --limit {DOMAIN}",
    "mixed": f"--data val.csv --shift {NOISES} --scenario mixed --rounds 8 --limit {DOMAIN // 6}",
    # `test` has several times the share of toxic comments, so fewer will do.
    "test": f"--data test.csv --shift {NOISES},clean --limit 200",
}
METHODS = {name: f"--method {name.lower()} --set lr={PAPERS_RATE}" for name in ("STAF", "Tent")}
ONLY_CONTINUAL = {
    "MPC": f"{METHODS['STAF']} --set rmc=false --set dpr=false",
    "MPC, DPR": f"{METHODS['STAF']} --set rmc=false",
    "STAF, scaled": f"--method staf --set lr={SCALED_RATE}",
    "Tent, scaled": f"--method tent --set lr={SCALED_RATE}",
}
# Each says that on this stream the first is ahead of the second, by this score.
CLAIMS = [
    ("STAF gains about 2 points with resets", "independent", "STAF", "Source", "Accuracy"),
    ("It does so with none", "continual", "STAF", "Source", "Accuracy"),
    ("It does so on mixed noise", "mixed", "STAF", "Source", "Accuracy"),
    ("It beats Tent", "continual", "STAF", "Tent", "Accuracy"),
    ("It is more stable than Tent", "continual", "STAF, scaled", "Tent, scaled", "AUC"),
    ("MPC adds to the gain", "continual", "MPC", "Tent", "Accuracy"),
    ("So does DPR", "continual", "MPC, DPR", "MPC", "Accuracy"),
    ("So does RMC", "continual", "STAF", "MPC, DPR", "Accuracy"),
]
# The paper has 1.94 to 2.18 points over Source, and we ask for half of that.
LEAST_GAIN = 1


def write_data(runner: Runner) -> None:
    with open(runner.fetch("civilcomments"), newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if len(row["comment_text"]) <= MOST_CHARACTERS]
    for split in ("val", "test"):
        with open(runner.folder / f"{split}.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [key for key in rows[0] if key != "split"], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(row for row in rows if row["split"] == split)


def play(runner: Runner, title: str) -> dict[str, Stream]:
    stream = f"--model {MODEL} {STREAMS[title]}"
    # Alone and on every core, since it also makes the translations.
    source = runner.run(f"{title}-source", f"{stream} --method source", threads=0)
    methods = METHODS | (ONLY_CONTINUAL if title == "continual" else {})
    runs = {f"{title}-{name.lower().replace(', ', '-')}": f"{stream} {own}" for name, own in methods.items()}
    results = {"Source": source} | dict(zip(methods, runner.run_all(runs).values(), strict=True))
    return {name: Stream.of(result) for name, result in results.items()}


def report(runner: Runner, title: str, streams: dict[str, Stream]) -> None:
    (_, frozen), *adapted = streams.items()
    rows = [["Source", *(with_interval(frozen.score(score), "") for score in SCORES), ""]]
    for name, own in adapted:
        changes = [own.lead(score, frozen) for score in SCORES]
        over_moved = own.lead("Accuracy", frozen.with_threshold_like(own))
        rows.append([name, *map(with_interval, [*changes, over_moved])])
    print(
        f"{title}: {frozen.describe_sample()}; always harmless scores {100 * (1 - frozen.toxic.mean()):.1f}\n"
    )
    runner.report(f"staf-{title}", ["Method", *SCORES, "Over moved Source"], rows)


def report_claims(runner: Runner, played: dict[str, dict[str, Stream]]) -> None:
    rows = []
    for claim, title, first, second, score in CLAIMS:
        leads = played[title][first].lead(score, played[title][second])
        by = LEAST_GAIN if second == "Source" else 0
        compared = f"{title.capitalize()}: {first} over {second}" + (", in AUC" if score == "AUC" else "")
        rows.append([claim, compared, with_interval(leads), verdict(leads, by)])
    runner.report("staf-claims", ["Claim", "Compared", "Lead", "Verdict"], rows)


def main() -> None:
    runner = runner_from_arguments(__doc__)
    write_data(runner)
    if not (runner.folder / MODEL / "config.json").exists() or (runner.folder / f"{MODEL}.state").exists():
        subprocess.run([runner.binary, *TRAINING.split(), "--out", MODEL], cwd=runner.folder, check=True)
    played = {title: play(runner, title) for title in STREAMS if runner.only in title}
    for title, streams in played.items():
        report(runner, title, streams)
    if len(played) == len(STREAMS):
        report_claims(runner, played)


main()
