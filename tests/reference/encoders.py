"""`transformers`' own models for each task, with a row of logits for each decision."""

import json
from pathlib import Path

import tokenizers
import torch
import torch.nn.functional as F
import transformers

from .data import FIXTURES, Inputs, first_samples
from .tiny_encoders import CLASSES, MAX_TOKENS, TAGS

ABSENT = -1e4


def read_sentences(path: Path) -> tuple[list[list[str]], list[list[str]]]:
    blocks = [
        [line.split("\t") for line in block.split("\n")] for block in path.read_text().strip().split("\n\n")
    ]
    return [[word for word, _ in block] for block in blocks], [[tag for _, tag in block] for block in blocks]


def read_questions(path: Path) -> list[dict]:
    articles = json.loads(path.read_text())["data"]
    paragraphs = (paragraph for article in articles for paragraph in article["paragraphs"])
    return [
        {"context": one["context"], "window": 0, **question} for one in paragraphs for question in one["qas"]
    ]


class Encoder:
    """Inputs are texts, lists of words, or questions, by the task. Each is run alone, with no padding."""

    def __init__(self, source: str, task: str, tokenizer: tokenizers.Tokenizer, max_tokens: int) -> None:
        self.task, self.tokenizer, self.max_tokens = task, tokenizer, max_tokens
        self.model = CLASSES[task].from_pretrained(source).eval().requires_grad_(False)
        prefix = f"{self.model.base_model_prefix}."
        self.weights = {name.removeprefix(prefix): value for name, value in self.model.named_parameters()}

    @staticmethod
    def tiny(name: str) -> "Encoder":
        folder = FIXTURES / "encoders" / name
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        if name == "roberta-tagging":
            tokenizer.pre_tokenizer.add_prefix_space = True
        return Encoder(str(folder), name.split("-")[1], tokenizer, MAX_TOKENS)

    @staticmethod
    def from_hub(name: str, task: str) -> "Encoder":
        return Encoder(name, task, transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer, 384)

    def samples(self, count: int) -> list:
        if self.task == "tagging":
            return read_sentences(FIXTURES / "language/sentences.tsv")[0][:count]
        if self.task == "answering":
            return read_questions(FIXTURES / "language/questions.json")[:count]
        return list(first_samples("tiny-distilbert", count)[0])

    def run(self, encoding: tokenizers.Encoding) -> dict[str, torch.Tensor]:
        types = {"token_type_ids": torch.tensor([encoding.type_ids])}
        return self.model(
            torch.tensor([encoding.ids]), **(types if self.model.config.model_type == "bert" else {})
        )

    def windows(self, question: dict) -> list[tuple[tokenizers.Encoding, list[int]]]:
        """Each with the places of its context's tokens."""
        self.tokenizer.enable_truncation(self.max_tokens, stride=self.max_tokens // 3, strategy="only_second")
        first = self.tokenizer.encode(question["question"].lstrip(), question["context"])
        windows = [first, *first.overflowing]
        return [(one, [at for at, text in enumerate(one.sequence_ids) if text == 1]) for one in windows]

    def logits(self, sample: str | list[str] | dict) -> torch.Tensor:
        if isinstance(sample, dict):
            window, places = self.windows(sample)[sample["window"]]
            outputs = self.run(window)
            both = torch.cat([outputs["start_logits"], outputs["end_logits"]])[:, places]
            return F.pad(both, (0, self.max_tokens - len(places)), value=ABSENT)
        self.tokenizer.enable_truncation(self.max_tokens)
        encoding = self.tokenizer.encode(sample, is_pretokenized=isinstance(sample, list))
        logits = self.run(encoding)["logits"]
        if isinstance(sample, str):
            return logits
        return logits[0, [encoding.word_ids.index(word) for word in range(len(sample))]]

    def encode(self, inputs: Inputs, stored_share: float) -> torch.Tensor:
        return torch.cat([self.logits(sample) for sample in inputs])

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return features

    @torch.no_grad()
    def answer(self, question: dict) -> tuple[int, int, int]:
        """The best span's window, its first character, and the one after its last."""
        found = []
        for number, (window, places) in enumerate(self.windows(question)):
            starts, ends = self.logits(question | {"window": number})[:, : len(places)]
            for start in starts.topk(min(20, len(places))).indices.tolist():
                for end in ends.topk(min(20, len(places))).indices.tolist():
                    if 0 <= end - start < 30:
                        characters = window.offsets[places[start]][0], window.offsets[places[end]][1]
                        found.append((float(starts[start] + ends[end]), number, *characters))
        return max(found)[1:]

    def with_targets(self, first: int, count: int) -> tuple[list, torch.Tensor]:
        """A batch as the current weights read it, and a class for each decision, or -1."""
        inputs = self.samples(first + count)[first:]
        if self.task == "tagging":
            tags = read_sentences(FIXTURES / "language/sentences.tsv")[1][first : first + count]
            return inputs, torch.tensor([TAGS.index(tag) for sentence in tags for tag in sentence])
        targets = []
        for question in inputs:
            question["window"] = self.answer(question)[0]
            window, places = self.windows(question)[question["window"]]
            answer = question["answers"][0]
            ends = [answer["answer_start"], answer["answer_start"] + len(answer["text"]) - 1]
            tokens = [window.char_to_token(character, 1) for character in ends]
            targets += [-1, -1] if None in tokens else [places.index(token) for token in tokens]
        return inputs, torch.tensor(targets)
