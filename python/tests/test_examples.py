"""The notebooks, and the manual's Python."""

import re

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.linear_model import LogisticRegression
from support import COMMENTS, ROOT, TEXT_MODEL, needs_data

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SCORES = """
frozen, best = scores.loc["frozen"], scores.loc["corrected with features"]
assert best.accuracy > max(frozen.accuracy, scores.accuracy.iloc[0]) + 0.08, scores
assert best.balanced > frozen.balanced + 0.03, scores
"""
GAINS = """
tent, entropy, infomax, told = comparison.to_frame().score
assert abs(tent - entropy) < 0.005 and told != infomax > comparison.to_frame().frozen.max() + 0.1, comparison
"""


@pytest.mark.parametrize(
    ("name", "check"),
    [
        pytest.param(
            "own_text_model",
            "assert report.drifted and accuracy['adapted'] > accuracy['frozen'] + 0.02",
            marks=needs_data,
            id="text",
        ),
        pytest.param("any_model", SCORES, marks=needs_data, id="corrector"),
        pytest.param("new_loss", GAINS, id="loss"),
    ],
)
def test_a_notebook_runs_and_shows_what_it_says(name, check):
    notebook = nbformat.read(ROOT / f"python/notebooks/{name}.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, timeout=900).execute()


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_python_runs(page):
    asked, table = [], pd.read_csv(COMMENTS).head(200)
    features = pd.DataFrame({"length": table.text.str.len() / 100, "words": table.text.str.count(" ") / 10})
    names = {
        "texts": table.text,
        "ask_someone": lambda prediction: asked.append(prediction) or 1,
        "model": LogisticRegression().fit(features, table.label),
        "features": features,
    }
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(block.replace(MODEL, str(TEXT_MODEL)), names)
    assert asked
