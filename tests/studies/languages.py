"""Source, Tent and UiTTA across languages with the shipped adapters, and the time that Fast UiTTA saves."""

from dataclasses import dataclass

from .runs import Result, Runner, print_table, runner_from_arguments

METHODS = ["uitta", "tent"]
# The paper takes 5 steps a batch. One is what two cores allow.
SHARED = "--set steps=1"


@dataclass
class Task:
    data: str
    papers_rate: float
    reported: list[str]
    samples: int
    tuned_on: str
    tuning_samples: int
    rates: dict[str, list[float]]


TASKS = {
    "pos": Task("udpos", 5e-7, ["zh", "hi"], 500, "tr", 256, {"uitta": [1e-5, 5e-5], "tent": [2e-6, 1e-5]}),
    "ner": Task(
        "panx", 5e-7, ["ru", "ar"], 500, "tr", 320, {"uitta": [1e-5, 5e-5], "tent": [2e-6, 1e-5, 5e-5]}
    ),
    "qa": Task("xquad", 1e-6, ["zh"], 200, "es", 64, {"uitta": [5e-6, 2e-5], "tent": [2e-6, 1e-5]}),
}


def score(result: Result) -> float:
    return 100 * (1 - result.summary["error"])


def cell(result: Result) -> str:
    exact, asked = result.summary["metrics"].get("exact_match"), result.summary["asked"]
    before = "" if exact is None else f"{100 * exact:.1f}/"
    return f"{before}{score(result):.1f}" + (f" ({asked:.0%})" if asked else "")


def run(task: Task, language: str, samples: int, method: str, rate: float | None = None) -> tuple[str, str]:
    name, words = (
        f"{task.data}-{language}-{method}",
        f"--data {task.data} --domains {language} --limit {samples}",
    )
    if rate is None:
        return name, f"{words} --method {method}"
    return f"{name}-{rate:g}", f"{words} --method {method} {SHARED} --set lr={rate}"


def compare(runner: Runner, task: Task) -> None:
    tried = [(method, rate) for method in METHODS for rate in task.rates[method]]
    results = runner.run_all(dict(run(task, task.tuned_on, task.tuning_samples, *pair) for pair in tried))
    scores = dict(zip(tried, map(score, results.values()), strict=True))
    rows = [[f"{method} {rate:g}", f"{found:.1f}"] for (method, rate), found in scores.items()]
    print_table([f"Tuning on {task.data}", task.tuned_on], rows)

    best = [max((pair for pair in tried if pair[0] == method), key=scores.__getitem__) for method in METHODS]
    lines = [*best, *((method, task.papers_rate) for method in METHODS), ("source", None)]
    runs = [run(task, language, task.samples, *line) for line in lines for language in task.reported]
    english = run(task, "en", task.samples // 2, "source")
    results = runner.run_all(dict([*runs, english]))
    cells = (cell(results[name]) for name, _ in runs)
    rows = [[f"{method} {rate or ''}", *(next(cells) for _ in task.reported)] for method, rate in lines]
    print_table([task.data, *task.reported], rows)
    print(f"In English, Source scores {cell(results[english[0]])}.\n")


def time_cuts(runner: Runner) -> None:
    """At the paper's T = 5, each run alone and on every core."""
    rows = []
    for chance in (0, 0.9):
        words = f"--data udpos --domains zh --limit 128 --set steps=5 --set cut={chance} --set cut_layer=12"
        result = runner.run(f"fast-{chance}", words, threads=0)
        cost = result.summary["cost"]
        cuts = f"{cost['cut_passes']} of {cost['backward_passes']}"
        rows.append([f"{chance}", cuts, f"{result.summary['seconds']:.1f}", cell(result)])
    print_table(["p", "Backward passes cut", "Seconds", "Accuracy"], rows)


def main() -> None:
    runner = runner_from_arguments(__doc__)
    for name, task in TASKS.items():
        if runner.only in name:
            compare(runner, task)
    if runner.only in "fast":
        time_cuts(runner)


main()
