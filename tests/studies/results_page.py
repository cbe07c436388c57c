"""Writes docs/results.md from docs/summaries: its text, and the tables of reports and studies, as CSV.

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
NUMBER = re.compile(r"-?\d+(\.\d+)?")
TEXTS = {"Method", "Images", "Claim", "Compared", "Verdict"}


def whole(value: float) -> str:
    """A share under 1% must not read as none."""
    return format(value, ".1f" if 0 < value < 1 else ",.0f")


def cell(row: dict[str, str], column: str) -> str:
    """A report's tables have bare numbers to round. A study's have their figures written out."""
    if column in TEXTS or not NUMBER.fullmatch(row[column]):
        return re.sub(r"(?<!\w)-(?=\d)", "−", row[column])
    value = float(row[column])
    if column.startswith(("Asked", "Answers")):
        return whole(value)
    form = "+.2f" if column.startswith("Lead") else ".1f"
    text = format(value, form).replace("-", "−")
    if margin := row.get(f"{column} margin"):
        text += " ± " + format(float(margin), form.removeprefix("+"))
    if asked := row.get(f"{column} asked"):
        text += f" ({whole(float(asked))}%)"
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
    """Keeps all of a table that the page links to, and of any other the columns that it shows."""
    shown = {f"{marker[1]}.csv": marker[2].split(" | ") for marker in MARKER.finditer(text)}
    for path in folder.iterdir():
        is_linked = f"(summaries/{path.name})" in text
        if path.name not in shown and not is_linked:
            continue
        with open(path, newline="", encoding="utf-8") as file:
            headings, *rows = csv.reader(file)
        wanted = tuple(headings if is_linked else shown[path.name])
        kept = [place for place, heading in enumerate(headings) if heading.startswith(wanted)]
        with open(SUMMARIES / path.name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [row[i] for i in kept] for row in [headings, *rows]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, nargs="?", help="a benchmark's or a study's folder, to take newer tables from"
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
