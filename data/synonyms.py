"""Writes the synonym table from WordNet 3.0, as Debian's `wordnet-base` has it:

python data/synonyms.py /usr/share/wordnet > data/src/shift/text/synonyms.txt

After the licence, a line is `word POS synonym...` or, for an irregular form, `form = base`.
A word's lines run from its commonest part of speech down.
"""

import re
import sys
from collections import Counter
from pathlib import Path

PARTS = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
# The first digit of a sense key. 5 is a satellite adjective.
PART_OF_KEY = dict(zip("12345", "nvara", strict=True))
# Rare senses give synonyms that nobody would take for one.
MOST_SENSES = 3
# The synsets for disparagement, ethnic slur and obscenity.
OFFENSIVE_USAGES = ["06717170", "06718862", "07124340"]
UNMARKED_SLURS = re.compile(r"^(retard|homo|fag|queer|gypsy|mongoloid|colou?red)s?$|negr|nigg")


def entries(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines() if not line.startswith(" ")]


def names_in(synset: list[str]) -> list[str]:
    """None if WordNet marks any of them as offensive: such a synonym would make a harmless comment toxic."""
    pointers = set(zip(synset, synset[1:], strict=False))
    if any((";u", usage) in pointers for usage in OFFENSIVE_USAGES):
        return []
    names = (re.sub(r"\(.*", "", name) for name in synset[4 : 4 + 2 * int(synset[3], 16) : 2])
    return [name for name in names if not UNMARKED_SLURS.search(name)]


def synonyms(folder: Path, part: str) -> dict[str, list[str]]:
    synsets = {fields[0]: names_in(fields) for fields in entries(folder / f"data.{part}")}
    found = {}
    for word, _, count, *rest in entries(folder / f"index.{part}"):
        names = (name for sense in rest[-int(count) :][:MOST_SENSES] for name in synsets[sense])
        found[word] = list(dict.fromkeys(name for name in names if name != word and name.islower()))
    return found


def main() -> None:
    folder = Path(sys.argv[1])
    uses: Counter[tuple[str, str]] = Counter()
    for key, _, count in entries(folder / "cntlist.rev"):
        word, sense = key.split("%")
        uses[word, PART_OF_KEY[sense[0]]] += int(count)
    # Only words that WordNet's tagged texts use. The rest would triple the table.
    words = {word for word, _ in uses if word.isalpha()}
    tables = {letter: synonyms(folder, part) for letter, part in PARTS.items()}

    for line in (folder / "index.adv").read_text().splitlines():
        if line.startswith(" "):
            print(re.sub(r"^ +\d+", "#", line).rstrip())
    for word in sorted(words):
        for letter in sorted(PARTS, key=lambda letter: -uses[word, letter]):
            if uses[word, letter] and word in tables[letter]:
                print(word, letter, *tables[letter][word])
    forms = {fields[0]: fields[1] for part in PARTS.values() for fields in entries(folder / f"{part}.exc")}
    for form, base in sorted(forms.items()):
        if base in words and form not in words and form.isalpha():
            print(form, "=", base)


main()
