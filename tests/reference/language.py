"""What `tests/rust/language.rs` and `noises.rs` compare with, from `transformers` and the usual scorers."""

import csv
import random
import re
import string
import unicodedata
import zlib
from collections import Counter
from pathlib import Path

import seqeval.metrics
import torch
import torch.nn.functional as F
import transformers
from torchmetrics.functional.text import squad

from .data import first_samples
from .encoders import Encoder, read_questions, read_sentences
from .tiny_encoders import MODELS

EXAMPLES = 200
ARTICLES = {
    "en": "a|an|the",
    "es": "un|una|unos|unas|el|la|los|las",
    "de": "ein|eine|einen|einem|eines|einer|der|die|das|den|dem|des",
    "vi": "của|là|cái|chiếc|những",
}
PHRASES = "The the, a An $5 ¿la El casa Der die Straße của Là «x» it's İ"
PHRASES += " 北京 大学。 1843年 القاهرة مقال ، नदी। aि “the” -"
TO_TRANSLATE = [
    "No.",
    "The council should have fixed this road years ago.",
    "Why would anyone vote for him again?",
    "My neighbour keeps bees, and last summer they gave forty jars of honey, which she sold at the market.",
    "Taxes are too high!",
]


@torch.no_grad()
def tiny_outputs() -> dict:
    outputs = {}
    for name in MODELS:
        network = Encoder.tiny(name)
        samples = network.samples(12)
        logits = network.encode(samples, 1.0).flatten()
        outputs[name] = {"logits": [round(logit, 5) for logit in logits[logits > -1e3].tolist()]}
        if network.task == "answering":
            outputs[name]["answers"] = [network.answer(question) for question in samples]
    return outputs


def squad_scores(predictions: list[str], answers: list[list[str]]) -> dict[str, float]:
    made = [{"id": str(at), "prediction_text": text} for at, text in enumerate(predictions)]
    wanted = [{"id": str(at), "answers": {"text": texts}} for at, texts in enumerate(answers)]
    return {name: float(score) / 100 for name, score in squad(made, wanted).items()}


def entity_scores(predicted: list[list[str]], labelled: list[list[str]]) -> dict[str, float]:
    names = ("accuracy", "precision", "recall", "f1")
    return {name: float(getattr(seqeval.metrics, f"{name}_score")(labelled, predicted)) for name in names}


def mlqa_tokens(text: str, language: str) -> list[str]:
    kept = (mark for mark in text.lower() if unicodedata.category(mark)[0] != "P")
    text = "".join(mark for mark in kept if mark not in string.punctuation)
    if language in ARTICLES:
        text = re.sub(rf"\b({ARTICLES[language]})\b", " ", text)
    if language == "zh":
        text = re.sub("([\u4e00-\u9fa5])", r" \1 ", text)
    return (text.replace("ال", " ") if language == "ar" else text).split()


def mlqa_scores(prediction: str, answers: list[str], language: str) -> dict[str, float]:
    own, others = mlqa_tokens(prediction, language), [mlqa_tokens(answer, language) for answer in answers]
    shared = [(Counter(own) & Counter(other)).total() for other in others]
    f1 = (
        count and 2 / (len(own) / count + len(other) / count)
        for count, other in zip(shared, others, strict=True)
    )
    return {"exact_match": float(own in others), "f1": max(f1)}


def scorer_cases() -> dict:
    draw = random.Random(0)
    tagged = []
    for marks in ("BI", "BIES"):
        tags = ["O", "O", *(f"{mark}-{kind}" for mark in marks for kind in ("PER", "LOC"))]
        labelled = [draw.choices(tags, k=draw.randint(1, 12)) for _ in range(60)]
        predicted = [[draw.choice([tag, tag, tag, draw.choice(tags)]) for tag in one] for one in labelled]
        tagged.append(
            {"predicted": predicted, "labelled": labelled, "scores": entity_scores(predicted, labelled)}
        )

    answered = []
    for language in [None, None, *ARTICLES, "ar", "hi", "zh"] * 20:
        words = draw.sample(PHRASES.split(), 3)
        # With a word in every answer, none is empty once it is normalised. Scorers differ on that case.
        prediction, *answers = (" ".join([*draw.sample(words, draw.randint(0, 3)), "z"]) for _ in range(3))
        scores = (
            mlqa_scores(prediction, answers, language) if language else squad_scores([prediction], [answers])
        )
        answered.append(
            {"language": language, "prediction": prediction, "answers": answers, "scores": scores}
        )
    return {"tagged": tagged, "answered": answered}


@torch.no_grad()
def hub_outputs(shared: Path) -> dict:
    """Places and scores only, since the texts are not ours to keep."""
    tagger = Encoder.from_hub("dslim/bert-base-NER", "tagging")
    sentences, labelled = (part[:EXAMPLES] for part in read_sentences(shared / "panx/test-en.tsv"))
    logits = [tagger.logits(words) for words in sentences]
    predicted = [[tagger.model.config.id2label[tag] for tag in rows.argmax(1).tolist()] for rows in logits]

    reader = Encoder.from_hub("distilbert/distilbert-base-cased-distilled-squad", "answering")
    questions = read_questions(shared / "xquad/xquad.en.json")[:EXAMPLES]
    spans = [reader.answer(question)[1:] for question in questions]
    texts = [question["context"][start:end] for question, (start, end) in zip(questions, spans, strict=True)]
    answers = [[answer["text"] for answer in question["answers"]] for question in questions]
    return {
        "panx": {"scores": entity_scores(predicted, labelled), "first": logits[0].log_softmax(1).tolist()},
        "xquad": {
            "scores": squad_scores(texts, answers),
            "first": reader.logits(questions[0]).log_softmax(1)[:, :40].tolist(),
            "spans": spans,
        },
    }


def token_checksums(shared: Path) -> dict:
    """Of the ids of the first 1,000 comments in `val`, each written as a list."""
    with open(shared / "civilcomments/all_data_with_identities.csv", newline="") as file:
        comments = [row["comment_text"] for row in csv.DictReader(file) if row["split"] == "val"][:1000]
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilbert-base-uncased")
    ids = tokenizer(comments, truncation=True, max_length=300)["input_ids"]
    return {"checksums": [zlib.crc32(str(one).encode()) for one in ids]}


def round_trips() -> dict:
    texts = TO_TRANSLATE
    for name, way in [
        ("google-t5/t5-small", "English to German"),
        ("google/flan-t5-base", "German to English"),
    ]:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        inputs = [tokenizer(f"translate {way}: {text}", return_tensors="pt") for text in texts]
        outputs = [
            model.generate(**one, max_new_tokens=100, num_beams=1, do_sample=False)[0] for one in inputs
        ]
        texts = tokenizer.batch_decode(outputs, skip_special_tokens=True)
    return dict(zip(TO_TRANSLATE, texts, strict=True))


def fine_tuned() -> dict[str, torch.Tensor]:
    """How three steps of WILDS's recipe move a tiny BERT, with no dropout and all the data in each batch."""
    network = Encoder.tiny("bert-classification")
    texts, labels = first_samples("tiny-distilbert", 12)
    values = list(network.model.requires_grad_().parameters())
    source = {name: value.detach().clone() for name, value in network.weights.items()}
    groups = [
        {"params": [value for value in values if (value.dim() > 1) == decays], "weight_decay": 2.0 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups)
    for step in range(3):
        for group in optimizer.param_groups:
            group["lr"] = 0.05 * (1 - (step + 0.5) / 3)
        optimizer.zero_grad()
        F.cross_entropy(network.encode(texts, 1.0), labels).backward()
        torch.nn.utils.clip_grad_norm_(values, 0.1)
        optimizer.step()
    return {name: value.detach() - source[name] for name, value in network.weights.items()}
