"""Writes docs/results.md from docs/summaries: its text, and the tables that `driftwise report` made as CSV.

A line `{{TABLE: COLUMN | COLUMN}}` of the text stands for those columns of that table.
"""

import argparse
import csv
import re
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
SUMMARIES = DOCS / "summaries"
MARKER = re.compile(r"^\{\{([\w-]+): (.*)\}\}$", re.MULTILINE)
TEXTS = {"Method", "Claim", "Compared", "Verdict"}


def cell(row: dict[str, str], column: str) -> str:
    if column in TEXTS or not row[column]:
        return row[column]
    form = (
        "+.2f" if column.startswith("Lead") else ",.0f" if column.startswith(("Asked", "Answers")) else ".1f"
    )
    text = format(float(row[column]), form).replace("-", "−")
    if margin := row.get(f"{column} margin"):
        text += " ± " + format(float(margin), form.removeprefix("+"))
    if asked := row.get(f"{column} asked"):
        text += f" ({float(asked):.0f}%)"
    return text


def table(marker: re.Match[str]) -> str:
    """A row that has no figure in these columns was not run, and is left out."""
    columns = marker[2].split(" | ")
    with open(SUMMARIES / f"{marker[1]}.csv", newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if any(row[own] for own in columns if own not in TEXTS)]
    lines = [
        "| " + " | ".join(own) + " |"
        for own in [columns, *([cell(row, own) for own in columns] for row in rows)]
    ]
    rule = "|" + "|".join("---" if own in TEXTS else "--:" for own in columns) + "|"
    return "\n".join([lines[0], rule, *lines[1:]])


def take_tables(folder: Path, text: str) -> None:
    """Keeps the columns that the page shows, and all of a table that it only links to."""
    shown = {f"{marker[1]}.csv": marker[2].split(" | ") for marker in MARKER.finditer(text)}
    for path in folder.iterdir():
        if path.name not in shown and f"(summaries/{path.name})" not in text:
            continue
        with open(path, newline="", encoding="utf-8") as file:
            headings, *rows = csv.reader(file)
        wanted = tuple(shown.get(path.name, headings))
        kept = [place for place, heading in enumerate(headings) if heading.startswith(wanted)]
        with open(SUMMARIES / path.name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [row[i] for i in kept] for row in [headings, *rows]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", help="a benchmark's folder, to take newer tables from"
    )
    parser.add_argument("--check", action="store_true", help="only say whether the page is up to date")
    arguments = parser.parse_args()
    text = (SUMMARIES / "page.md").read_text(encoding="utf-8")
    if arguments.folder:
        take_tables(arguments.folder / "tables", text)
    page = "<!-- `./dev results` writes this page from summaries/. Edit page.md there. -->\n\n" + MARKER.sub(
        table, text
    )
    if not arguments.check:
        (DOCS / "results.md").write_text(page, encoding="utf-8")
    elif page != (DOCS / "results.md").read_text(encoding="utf-8"):
        sys.exit("docs/results.md is not what its summaries give; run ./dev results")


if __name__ == "__main__":
    main()
