import json
import pickle

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, answered, command, softmax

from driftwise import Corrector, InputError

CLASSES = ["cat", "dog", "fox"]


def shifted(count, seed=0):
    """Returns logits that take foxes for dogs, features that tell them apart, and the labels."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, 3, count)
    features = 2 * np.eye(8)[labels] + 0.5 * random.standard_normal((count, 8))
    logits = features[:, :3] @ np.array([[2, 0, 0], [0, 1, 0.5], [0, 1, 0.5]]) + 0.1 * features[:, 3:6]
    return logits.astype(np.float32), features.astype(np.float32), labels


def accuracy(predictions, labels):
    return np.mean(predictions.probabilities.argmax(axis=1) == labels)


def test_answers_pay_and_stay_in_the_budget():
    logits, features, labels = shifted(2000)
    corrector = Corrector(CLASSES)
    predictions = answered(corrector, corrector.predict(logits, features), labels)
    assert accuracy(predictions, labels) > np.mean(logits.argmax(axis=1) == labels) + 0.15
    assert 0.03 < predictions.to_frame().asked.mean() < 0.055


def test_with_no_answers_it_changes_nothing():
    logits, features, _ = shifted(500)
    np.testing.assert_allclose(
        Corrector(3).predict(logits, features).probabilities, softmax(logits), atol=1e-6
    )


def test_someone_who_reports_only_errors_does_no_harm():
    random = np.random.default_rng(0)
    labels = random.integers(0, 2, 3000)
    features = np.eye(8)[labels] + 0.6 * random.standard_normal((3000, 8))
    logits, corrector = features[:, :2] / 0.36, Corrector(2)
    predictions = corrector.predict(logits, features)
    for prediction, label in zip(predictions, labels, strict=True):
        if prediction.label != label:
            corrector.teach(prediction, label)
    assert accuracy(predictions, labels) > np.mean(logits.argmax(axis=1) == labels) - 0.01


def test_every_form_of_the_scores_gives_one_result():
    logits, features, labels = shifted(300)
    probabilities = softmax(logits)

    def result(scores, classes=CLASSES, labels=labels, **options):
        corrector = Corrector(classes, 0.2, **options)
        return answered(corrector, corrector.predict(scores, features), labels).probabilities

    in_other_order = pd.DataFrame(probabilities, columns=CLASSES)[["fox", "cat", "dog"]]
    for scores in [probabilities, np.log(probabilities), probabilities.tolist(), in_other_order]:
        np.testing.assert_allclose(result(scores), result(logits), atol=2e-3)
    two, margins = {"classes": 2, "labels": labels % 2}, logits[:, 1] - logits[:, 0]
    expected = result(logits[:, :2], **two)
    np.testing.assert_allclose(result(margins, kind="logits", **two), expected, atol=2e-3)
    np.testing.assert_allclose(
        result(softmax(logits[:, :2])[:, 1], kind="probabilities", **two), expected, atol=2e-3
    )


def test_classes_that_are_numbers_are_never_taken_for_indices():
    corrector = Corrector(np.array([1, 2, 3]))
    (prediction,) = corrector.predict([[0.1, 0.2, 0.7]])
    assert (prediction.label, prediction.class_index) == (3, 2)
    for label in [3, 3.0, "3"]:
        corrector.teach(prediction, label)
        assert prediction._told.said == 2
    with pytest.raises(InputError, match="0 is no class"):
        corrector.teach(prediction, 0)
    corrector.save("saved")
    assert Corrector.load("saved").classes == (1, 2, 3)


def test_labels_that_a_team_already_has_can_be_given():
    (logits, features, labels), corrector = shifted(1400), Corrector(CLASSES, budget=0)
    corrector.predict(logits[:200], features[:200]).probabilities  # noqa: B018
    for scores, own, label in zip(logits[200:400], features[200:400], labels[200:400], strict=True):
        corrector.teach((scores, own), CLASSES[label])
    frozen = np.mean(logits[400:].argmax(axis=1) == labels[400:])
    assert accuracy(corrector.predict(logits[400:], features[400:]), labels[400:]) > frozen + 0.15


def test_the_callers_arrays_may_be_used_again_at_once():
    logits, features, _ = shifted(100)
    expected, predictions = softmax(logits), Corrector(3).predict(logits, features)
    logits[:] = 0
    np.testing.assert_allclose(predictions.probabilities, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("scores", "features", "expected"),
    [
        ([[0.2, 0.8]], None, r"\(1, 2\), and must be inputs × 3"),
        ([[0.2, 0.3, 0.9]], None, "do not sum to 1"),
        ([[20, 30, 50]], None, "do not sum to 1"),
        ([[1, 2, 3]] * 70 + [[1, 2, np.nan]], None, "row 70 has a NaN"),
        ([["a", "b", "c"]], None, "table of numbers"),
        ([[1, 2, 3]], [[1], [2]], "a row for each of 1"),
    ],
)
def test_bad_scores_name_the_fix(scores, features, expected):
    with pytest.raises(InputError, match=expected):
        Corrector(3).predict(scores, features)


def test_a_change_of_features_or_of_kind_is_refused_and_loses_nothing():
    logits, features, _ = shifted(100)
    corrector = Corrector(3)
    corrector.predict(softmax(logits), features)
    with pytest.raises(InputError, match="earlier ones had 8"):
        corrector.predict(softmax(logits))
    with pytest.raises(InputError, match="if these are logits"):
        corrector.predict(np.vstack([softmax(logits), logits]), np.vstack([features] * 2))
    assert corrector.predict(softmax(logits), features)[0].position == 100


@pytest.mark.parametrize(
    ("settings", "expected"), [({"k": -1}, "`k`"), ({"lr": 1}, "`lr`"), ({"budget": 2}, "0 to 1")]
)
def test_a_bad_setting_is_named(settings, expected):
    with pytest.raises(InputError, match=expected):
        Corrector(3, **settings)


def test_it_predicts_as_the_command_does_and_they_share_snapshots():
    logits, features, labels = shifted(640)
    table = pd.DataFrame(
        np.hstack([logits, features]),
        columns=[f"logit_{own}" for own in CLASSES] + [f"f{own}" for own in range(8)],
    )
    table.assign(label=np.array(CLASSES)[labels]).to_csv("scores.csv", index=False)
    result = json.loads(
        command("correct", "--data", "scores.csv", "--out", "out.csv", "--save", "theirs", "--json")
    )
    corrector = Corrector(CLASSES)
    predictions = answered(corrector, corrector.predict(logits, features), labels)
    assert predictions.labels == list(pd.read_csv("out.csv").corrected_prediction)
    assert result["trial"]["score"] == pytest.approx(accuracy(predictions, labels))

    copies = [Corrector.load("theirs"), pickle.loads(pickle.dumps(corrector))]
    expected = corrector.predict(*shifted(100, 1)[:2]).probabilities
    for copy in copies:
        np.testing.assert_allclose(copy.predict(*shifted(100, 1)[:2]).probabilities, expected, atol=1e-5)


def test_the_kept_snapshot_opens_with_what_it_learned():
    logits, features, labels = shifted(500, 1)
    corrector = Corrector.load(FIXTURES / "format-1.corrector")
    assert corrector.classes == tuple(CLASSES)
    assert (
        accuracy(corrector.predict(logits, features), labels)
        > np.mean(logits.argmax(axis=1) == labels) + 0.15
    )
