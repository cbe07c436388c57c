"""Data as `datasets`, pyarrow, openpyxl and Pillow save it. Run it from `tests/`:

python -m reference.layouts fixtures/layouts
"""

import datetime
import io
import sys
from pathlib import Path

import datasets
import openpyxl
import pyarrow
import pyarrow.parquet
from PIL import Image

TEXTS = ["what a nice day", "you are a fool", "have a good one", "café idiot"]
TAGS = ["B-LOC", "O", "B-PER", "I-PER"]
CONTEXT = "The mill at Aldby opened in 1871."


def save(data: datasets.Dataset, out: Path, name: str) -> None:
    data.to_parquet(out / f"{name}.parquet")
    data.save_to_disk(out / name)


def png(grey: int) -> dict[str, bytes | str]:
    file = io.BytesIO()
    Image.new("L", (4, 4), grey).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": f"{grey}.png"}


def write_datasets(out: Path) -> None:
    # The classes are in another order than the tests' models have them.
    texts = datasets.Dataset.from_dict({"text": TEXTS, "label": [1, 0, 1, -1]})
    texts = texts.cast_column("label", datasets.ClassLabel(names=["toxic", "not toxic"]))
    texts.to_parquet(out / "texts.parquet")
    splits = datasets.DatasetDict(train=texts.select([0, 1]), test=texts)
    splits.save_to_disk(out / "texts", num_shards={"train": 1, "test": 2})

    words = {"tokens": [["Ada", "Byron", "left"], ["in", "Oslo"]], "ner_tags": [[2, 3, 1], [1, 0]]}
    tags = datasets.List(datasets.ClassLabel(names=TAGS))
    save(datasets.Dataset.from_dict(words).cast_column("ner_tags", tags), out, "sentences")

    answers = [{"text": ["1871"], "answer_start": [28]}, {"text": [], "answer_start": []}]
    rows = {"context": [CONTEXT] * 2, "question": ["When?", "Who built it?"], "answers": answers}
    save(datasets.Dataset.from_dict(rows), out, "questions")

    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(names=["fox", "cat", "dog"])
    )
    images = datasets.Dataset.from_dict({"image": [png(10), png(200)], "label": [0, 2]}, features=features)
    save(images, out, "images")


def write_plain_bytes(out: Path) -> None:
    images = pyarrow.array([png(grey)["bytes"] for grey in (10, 200)], pyarrow.large_binary())
    table = pyarrow.table({"content": images, "label": ["fox", "dog"]})
    pyarrow.parquet.write_table(table, out / "bytes.parquet")
    (out / "bytes").mkdir(exist_ok=True)
    with pyarrow.ipc.new_stream(out / "bytes/data.arrow", table.schema) as stream:
        stream.write_table(table)


def write_workbooks(out: Path) -> None:
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "May"
    sheet["B1"] = "Export of May"
    rows: list[list[object]] = [
        ["When", "Text", "Label"],
        [datetime.date(2026, 5, 3), TEXTS[0], False],
        [None, TEXTS[1], 1.0],
        [],
    ]
    rows += [[None, TEXTS[2], "Not toxic"], [None, TEXTS[3], "#N/A"]]
    for number, row in enumerate(rows, 3):
        for column, value in enumerate(row, 2):
            sheet.cell(number, column, value)
    book.create_sheet("About").append(["Made for a test"])
    book.save(out / "titled.xlsx")
    june = book.create_sheet("June")
    june.append(["text"])
    june.append(["a later one"])
    book.save(out / "months.xlsx")


def write_palettes(out: Path) -> None:
    image = Image.new("P", (3, 2))
    image.putpalette([255, 0, 0, 0, 128, 0, 10, 20, 30])
    image.putdata([0, 1, 2, 2, 1, 0])
    image.save(out / "palette.tif", compression="tiff_lzw")
    image.save(out / "palette.png", transparency=1)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    write_datasets(folder)
    write_plain_bytes(folder)
    write_workbooks(folder)
    write_palettes(folder)
