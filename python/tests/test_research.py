import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import COMMENTS, TEXT_MODEL, command, entropy, images

import driftwise
from driftwise import Adapter, InputError

FOG = {"data": "starter-images", "shift": "fog:5", "limit": 200, "batch": 20}


def test_a_run_gives_the_commands_result_and_a_frame():
    result = driftwise.run(shift=["fog:5", "snow:2"], limit=60, budget=0.1, shuffle_domains=True)
    words = "run --shift fog:5,snow:2 --limit 60 --set budget=0.1 --shuffle-domains --json".split()
    expected = json.loads(command(*words))
    assert {**result, "seconds": 0} == {**expected, "seconds": 0} and result.error == expected["error"]
    assert result.to_frame().source_error.tolist() == [own["error"] for own in expected["source"]["domains"]]
    assert pickle.loads(pickle.dumps(result)) == result and "thrift error" in str(result)


def test_a_data_frame_gives_the_result_of_its_file():
    table = pd.read_csv(COMMENTS)
    results = [driftwise.run(data, TEXT_MODEL, limit=40).metrics for data in [table, COMMENTS]]
    assert results[0] == results[1]
    with pytest.raises(InputError, match="^data.jsonl.*label_map='maybe=CLASS'"):
        driftwise.run(table.assign(label="maybe"), TEXT_MODEL)


def test_results_draw_themselves_and_users_text_stays_text():
    table = pd.read_csv(COMMENTS).head(80)
    table.to_csv(name := "<b>old.csv", index=False)
    comparison = driftwise.compare(name, TEXT_MODEL, ["tent", ("thrift", {"budget": 0.1})])
    assert list(comparison.to_frame().index) == ["tent", "thrift:budget=0.1"]
    for result, mark, count in [(comparison, "circle", 2), (driftwise.run(name, TEXT_MODEL), "rect", 2)]:
        page = ElementTree.fromstring(result._repr_html_())
        assert len(page.findall(f"svg/{mark}")) == count and page.find("pre").text == str(result)

    report = driftwise.drift(name, [f"<script>{number}</script>" for number in range(80)], TEXT_MODEL)
    assert report.drifted and report.to_frame().recent.sum() == pytest.approx(1)
    frame = ElementTree.fromstring(report._repr_html_().replace(" sandbox ", ' sandbox="" '))
    assert "<svg" in frame.get("srcdoc") and "<script>" not in frame.get("srcdoc")


def test_the_gradient_of_entropy_is_tent():
    pixels, _ = images(100, "fog:5")
    own, tent, norm = (
        Adapter("starter-resnet", method, batch=20, **settings).predict(pixels).probabilities
        for method, settings in [(entropy, {"lr": 0.01}), ("tent", {"lr": 0.01}), ("norm", {})]
    )
    assert np.abs(own - tent).max() < 2e-3 and np.abs(own - norm).max() > 0.1


def test_a_function_gets_the_answers():
    seen = []
    result = driftwise.run(
        method=lambda logits, answers: seen.extend(answers), budget=0.2, k=10, order="file", **FOG
    )
    (labels,) = [batch.labels for batch in driftwise.Stream(order="file", **FOG | {"batch": 200})]
    known = np.array(seen) >= 0
    assert known.mean() == result.asked > 0.1 and (np.array(seen)[known] == labels[known]).all()


def test_two_functions_of_one_name_stay_apart():
    methods = [lambda logits, answers, sign=sign: sign * entropy(logits, answers) for sign in [1, -1]]
    frame = driftwise.compare(methods=[(own, {"lr": 0.02}) for own in methods], **FOG).to_frame()
    assert list(frame.index) == ["lambda:lr=0.02", "lambda_2:lr=0.02"] and frame.score.nunique() == 2


def test_a_functions_faults_come_back_as_they_are():
    with pytest.raises(ZeroDivisionError):
        driftwise.run(method=lambda logits, answers: 1 / 0, **FOG)
    with pytest.raises(InputError, match=r"shape \(\).*\(20, 10\)"):
        driftwise.run(method=lambda logits, answers: 0.5, **FOG)
    assert driftwise.run(method=lambda logits, answers: logits * np.nan, **FOG).cost["skipped_steps"] == 10

    def tent(logits, answers):
        return None

    with pytest.raises(InputError, match="`tent` is taken"):
        driftwise.run(method=tent, **FOG)


def test_an_adapter_with_a_function_is_saved_pickled_and_exported():
    pixels, _ = images(60, "fog:5")
    adapter = Adapter("starter-resnet", entropy, batch=20, lr=0.01)
    adapter.predict(pixels)
    adapter.save("saved")
    adapter.export("exported")
    copies = [Adapter.load("saved", entropy), pickle.loads(pickle.dumps(adapter))]
    expected = adapter.predict(pixels).probabilities
    for copy in copies:
        np.testing.assert_array_equal(copy.predict(pixels).probabilities, expected)


@pytest.mark.parametrize(("data", "shift"), [("starter-images", "shot_noise:3"), (COMMENTS, "keyboard:3")])
def test_corrupting_a_clean_stream_gives_the_shifted_one(data, shift):
    clean, shifted = (
        list(driftwise.Stream(data, shift=own, order="file", seed=5, limit=30, batch=10))[2]
        for own in ["clean", shift]
    )
    found = driftwise.corrupt(clean.inputs, shift, seed=5, position=clean.position)
    assert np.array_equal(found, shifted.inputs) and not np.array_equal(found, clean.inputs)


def test_a_corrupted_input_keeps_its_form():
    grey = np.full((16, 20), 128, np.uint8)
    assert driftwise.corrupt(grey, "fog").shape == (16, 20)
    assert driftwise.corrupt(np.stack([grey] * 5), "fog").shape == (5, 16, 20)
    assert isinstance(driftwise.corrupt("one text", "ocr"), str)
    clear, white = Image.new("RGBA", (20, 16)), Image.new("RGB", (20, 16), "white")
    assert np.array_equal(driftwise.corrupt(clear, "fog"), driftwise.corrupt(white, "fog"))
    with pytest.raises(InputError, match="a shift for images"):
        driftwise.corrupt("one text", "fog")
