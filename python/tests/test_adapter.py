import gc
import pickle
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import COMMENTS, FIXTURES, TEXT_MODEL, answered, command, images, lines

import driftwise
from driftwise import Adapter, InputError

IMAGE_MODEL = "starter-resnet"


@pytest.mark.parametrize(
    ("data", "model", "shift", "method", "noise", "settings"),
    [
        ("starter-images", IMAGE_MODEL, "fog:5,rotate:3", "thrift", 0.0, {"budget": 0.2, "k": 3}),
        ("starter-images", IMAGE_MODEL, "fog:5", "uitta", 0.3, {"k": 3, "warmup": 16}),
        ("starter-images", IMAGE_MODEL, "fog:5", "tent", 0.0, {"lr": 0.01}),
        (COMMENTS, TEXT_MODEL, "keyboard:2", "thrift", 0.0, {"budget": 0.2}),
    ],
)
def test_predictions_equal_the_command_lines(data, model, shift, method, noise, settings):
    flags = f"--shift {shift} --method {method} --user noisy:{noise} --limit 96 --batch 8 --seed 3".split()
    flags += [f"--set={key}={value}" for key, value in settings.items()]
    command("run", "--data", data, "--model", model, *flags, "--predictions", "p.jsonl", "--probabilities")
    adapter, user = Adapter(model, method, batch=8, seed=3, **settings), driftwise.SimulatedUser(noise, 3)
    found = []
    for batch in driftwise.Stream(data, model, shift=shift, limit=96, batch=8, seed=3):
        for prediction, label, index in zip(
            adapter.predict(batch.inputs), batch.labels, batch.indices, strict=True
        ):
            user.answer(adapter, prediction, label)
            found.append((index, prediction.probabilities))
    expected = lines("p.jsonl")
    assert [index for index, _ in found] == [line["index"] for line in expected]
    np.testing.assert_allclose(
        [own for _, own in found], [line["probabilities"] for line in expected], atol=1e-6
    )


def test_answers_in_a_loop_help_the_rest_of_the_same_call():
    pixels, labels = images(600, "rotate:5")
    told, untold = (Adapter(IMAGE_MODEL, budget=0.2, steps=0, views=1) for _ in range(2))
    accuracies = [
        np.mean(own.probabilities.argmax(axis=1) == labels)
        for own in [answered(told, told.predict(pixels), labels), untold.predict(pixels)]
    ]
    assert accuracies[0] > accuracies[1] + 0.15


def test_inputs_that_nobody_looks_at_are_adapted_to_and_a_loop_that_stops_costs_no_more():
    pixels, _ = images(100)
    unseen, stopped = Adapter(IMAGE_MODEL, "tent", batch=10), Adapter(IMAGE_MODEL, "tent", batch=10)
    unseen.predict(pixels)
    next(iter(stopped.predict(pixels)))
    assert [own.predict(pixels[0])[0].position for own in [unseen, stopped]] == [100, 10]


def test_every_form_of_an_image_gives_one_prediction(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    picture, path = Image.fromarray(pixels), tmp_path / "a.png"
    picture.save(path)
    sideways = picture.transpose(Image.Transpose.ROTATE_90)
    sideways.getexif()[0x0112] = 6
    forms = [path, str(path), path.read_bytes(), picture, picture.convert("RGBA"), sideways, pixels]
    forms += [pixels / 255, pixels.astype(np.int64), pixels.transpose(2, 0, 1), np.asfortranarray(pixels)]
    adapter = Adapter(FIXTURES / "tiny-colour.safetensors", "source")
    expected, other = adapter.predict([path, 255 - pixels]).probabilities
    assert np.abs(expected - other).max() > 1e-3
    for inputs in [forms, picture, pixels, np.stack([pixels] * 3), pd.Series([str(path)]), iter([picture])]:
        found = adapter.predict(inputs).probabilities
        np.testing.assert_allclose(found, np.tile(expected, (len(found), 1)), atol=1e-6)
    for mode in ["P", "1", "LA", "CMYK"]:
        picture.convert(mode).save(path := tmp_path / ("a.tiff" if mode == "CMYK" else "a.png"))
        np.testing.assert_allclose(*adapter.predict([path, Image.open(path)]).probabilities, atol=1e-6)


def test_a_pandas_column_keeps_its_index_and_one_string_is_one_input():
    adapter = Adapter(TEXT_MODEL, "source")
    column = pd.Series(["good", "cut short \ud83d", ""], index=[7, 3, 9], dtype=object)
    assert list(adapter.predict(column).to_frame().index) == [7, 3, 9]
    assert [len(adapter.predict(own)) for own in ["good day", [], np.array(["a", "b"])]] == [1, 0, 2]


@pytest.mark.parametrize(
    ("model", "inputs", "expected"),
    [
        (TEXT_MODEL, pd.Series(["a"] * 50 + [None]), "input 50 is missing.*dropna"),
        (TEXT_MODEL, pd.DataFrame({"text": ["a"]}), "one column"),
        (TEXT_MODEL, [1], "type int"),
        (TEXT_MODEL, [np.zeros((8, 8))], "reads text"),
        (IMAGE_MODEL, ["hello"], "a string is a path"),
        (IMAGE_MODEL, [b"hello"], "image"),
        (IMAGE_MODEL, np.full((8, 8), -1.5), "before any normalisation"),
        (IMAGE_MODEL, np.full((8, 8), np.nan), "from nan"),
        (IMAGE_MODEL, np.zeros((3, 8, 8)), "one image or three"),
        (IMAGE_MODEL, np.zeros((10, 784)), "flattened"),
        (IMAGE_MODEL, [np.zeros((0, 8))], "no image"),
    ],
)
def test_bad_inputs_name_the_fix_and_change_nothing(model, inputs, expected):
    adapter = Adapter(model)
    with pytest.raises(InputError, match=expected):
        adapter.predict(inputs)
    assert adapter.predict("a" if model == TEXT_MODEL else np.zeros((8, 8)))[0].position == 0


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"budgett": 0.1}, "Did you mean `budget`"),
        ({"budget": 3}, "from 0 to 1"),
        ({"method": "eata"}, "with clean_data=$"),
        ({"device": "tpu"}, "for 'device='.*`cpu`"),
        ({"classes": ["coat", "hat"]}, "hat"),
    ],
)
def test_bad_options_are_named_as_keywords(options, expected):
    with pytest.raises(InputError, match=expected):
        Adapter(IMAGE_MODEL, **options)


def test_a_question_has_two_rounds():
    adapter = Adapter(IMAGE_MODEL, "calibrate", budget=1, guard=0, k=3)
    first, second, *_ = adapter.predict(images(32, "fog:5")[0]).to_ask
    assert str(first.question) == f"Is it {first.label}?"
    question = adapter.answer(first, False)
    assert (question.round, len(question.options), question) == (2, 2, first.question)
    with pytest.raises(InputError, match="round 2"):
        adapter.answer(first, "yes")
    adapter.teach(first, question.options[0])
    assert adapter.answer(second, "yes") is None and not first.question and not second.question
    with pytest.raises(InputError, match="no open question"):
        adapter.answer(second, "no")


def later(teach):
    """Returns the next probabilities, after some teaching about a first batch that has answers already."""
    pixels, labels = images(96, "rotate:5")
    adapter = Adapter(IMAGE_MODEL, budget=0.5, guard=0, steps=0, views=1)
    predictions = adapter.predict(pixels[:32])
    answered(adapter, predictions[:-8], labels[:24])
    adapter.save("learned")
    teach(adapter, next(own for own in predictions[-8:] if own.question))
    return adapter.predict(pixels[32:]).probabilities


def test_a_label_counts_once_and_can_be_changed_or_withdrawn():
    def given(*labels):
        def teach(adapter, prediction):
            for label in labels:
                adapter.teach(prediction, label) if label is not None else adapter.withdraw(prediction)
                adapter.save("learned")

        return later(teach)

    coat, none = given("coat"), given(None)
    assert np.abs(coat - none).max() > 0.02
    for found, expected in [
        (given("COAT", 4, np.int64(4)), coat),
        (given("bag", "coat"), coat),
        (given("bag", None), none),
    ]:
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_label_that_is_in_the_weights_can_not_go_quietly():
    adapter = Adapter(IMAGE_MODEL, "finetune", budget=1)
    first, second, *_ = adapter.predict(images(32)[0]).to_ask
    adapter.teach(first, "bag")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        adapter.teach(first, "coat")
    adapter.save("learned")
    with pytest.warns(UserWarning, match="earlier snapshot"):
        adapter.withdraw(first)


def test_an_input_that_was_never_predicted_takes_a_label():
    adapter = Adapter(TEXT_MODEL)
    other = 1 - Adapter(TEXT_MODEL).predict("fine")[0].class_index
    adapter.teach("fine", other)
    assert adapter.predict("fine")[0].class_index == other
    with pytest.raises(InputError, match="`neutral` is not a class"):
        adapter.teach("fine", "neutral")


def test_a_second_label_for_such_an_input_replaces_the_first():
    def after(*labels):
        adapter, (pixels, _) = Adapter(IMAGE_MODEL, "calibrate", budget=0), images(64, "fog:5")
        for label in labels:
            for image in pixels[:32]:
                adapter.teach(image, label)
        return adapter.predict(pixels[32:]).probabilities

    np.testing.assert_allclose(after("bag", "coat"), after("coat"), atol=1e-4)
    assert np.abs(after("bag") - after("coat")).max() > 0.01


def test_the_callers_array_may_be_used_again_at_once():
    pixels, adapter = images(100)[0], Adapter(IMAGE_MODEL, "source")
    expected, predictions = adapter.predict(pixels).labels, adapter.predict(pixels)
    pixels[:] = 0
    assert predictions.labels == expected


def test_a_snapshot_or_a_pickle_goes_on_as_the_original_does(tmp_path, monkeypatch):
    pixels, labels = images(128, "fog:5")
    (tmp_path / "model.safetensors").write_bytes((FIXTURES / "tiny-resnet.safetensors").read_bytes())
    adapter = Adapter("model.safetensors", budget=0.3)
    predictions = answered(adapter, adapter.predict(pixels[:64]), labels[:64])
    adapter.save("saved")
    copies = [Adapter.load("saved")]
    monkeypatch.chdir(FIXTURES)
    copies.append(pickle.loads(pickle.dumps(adapter)))
    expected = adapter.predict(pixels[64:]).probabilities
    for copy in copies:
        np.testing.assert_array_equal(copy.predict(pixels[64:]).probabilities, expected)
    assert pickle.loads(pickle.dumps(predictions)).labels == predictions.labels


def test_snapshots_and_exports_are_the_command_lines():
    stream = ["--data", "starter-images", "--shift", "fog:5", "--limit", 200]
    command("run", *stream, "--method", "tent", "--set", "lr=0.01", "--batch", 20, "--save", "theirs")
    adapter, pixels = Adapter.load("theirs"), images(20, "fog:5")[0]
    assert (adapter.config["method"], adapter.config["settings"]["lr"]) == ("tent", 0.01)
    adapter.save("ours")
    adapter.export("from-python")
    command("export", "theirs", "--out", "from-command")
    models = ["from-python", "from-command", IMAGE_MODEL]
    ours, theirs, frozen = (Adapter(model, "source").predict(pixels).probabilities for model in models)
    assert np.abs(ours - theirs).max() < 1e-6 and np.abs(ours - frozen).max() > 0.1
    assert "tent on starter-images" in command("run", *stream, "--resume", "ours")


def test_saving_spares_a_file_that_is_no_snapshot(tmp_path):
    notes, adapter = tmp_path / "notes.txt", Adapter(IMAGE_MODEL)
    notes.write_text("mine")
    with pytest.raises(InputError, match="force=True"):
        adapter.save(notes)
    assert notes.read_text() == "mine"
    adapter.save(notes, force=True)
    adapter.save(notes)


def test_a_model_is_freed_with_its_adapter_though_its_predictions_are_kept():
    adapter = Adapter(IMAGE_MODEL)
    predictions, reference = adapter.predict(images(40)[0]), weakref.ref(adapter)
    gc.disable()
    try:
        assert len(predictions.labels) == 40
        del adapter
        assert reference() is None
    finally:
        gc.enable()
