"""Tiny encoders of each family with random weights, and model-written sentences and questions for them."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import tokenizers
import torch
import transformers
from tokenizers import models, normalizers, pre_tokenizers, processors, trainers

TAGS = ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]
MAX_TOKENS = 192
MODELS = [
    "bert-classification",
    "bert-tagging",
    "bert-answering",
    "distilbert-answering",
    "roberta-classification",
    "roberta-tagging",
    "xlm-tagging",
    "xlm-answering",
]
CLASSES = {
    "classification": transformers.AutoModelForSequenceClassification,
    "tagging": transformers.AutoModelForTokenClassification,
    "answering": transformers.AutoModelForQuestionAnswering,
}
SENTENCES = """Ada/B-PER Byron/I-PER lived in London/B-LOC .
Der Zug fährt nach Bad/B-LOC Ems/I-LOC .
北/B-LOC 京/I-LOC 很 大
زار ابن/B-PER بطوطة/I-PER القاهرة/B-LOC
दिल्ली/B-LOC एक शहर है ।
It rained 😀 all day
Marie/B-PER Curie/I-PER left Warsaw/B-LOC for Paris/B-LOC .
Yes
The Nile/B-LOC , said Herodotus/B-PER , floods .
Пушкин/B-PER жил в Москве/B-LOC .
We can't see Lake/B-LOC Geneva/I-LOC from here
Kant/B-PER never left Königsberg/B-LOC""".split("\n")
RIVER = (
    "The river rises in the hills and runs east for ninety miles.  A mill stood at the ford until a flood "
    "took it in 1887. The town then built a bridge of grey stone, with seven arches and a toll house. "
    "Barges carried wool, salt and timber to the coast. When the railway came, the boats were sold. Today "
    "the towpath is a walk, and herons fish below the weir in the early morning."
)
# A context, then each question with its answers.
PASSAGES = [
    (RIVER, {"What took the mill?": ["a flood"], "What fishes?": ["herons"], "How far?": ["ninety miles"]}),
    ("😀中国的首都是北京。长江是最长的河。", {"首都是哪里？": ["北京"], "哪条河最长？": ["长江"]}),
    ("عاصمة مصر هي القاهرة. ويمر بها نهر النيل.", {"ما العاصمة؟": ["القاهرة"], "أي نهر؟": ["نهر النيل"]}),
    ("भारत की राजधानी नई दिल्ली है। गंगा एक नदी है।", {"राजधानी क्या है?": ["नई दिल्ली"], "नदी कौन है?": ["गंगा"]}),
    ("Ada wrote her notes in 1843.", {"Who wrote?": ["Ada"], "When?": ["1843"], "What?": ["her notes"]}),
]


def write(fixtures: Path) -> None:
    _write_data(fixtures / "language")
    texts = [*SENTENCES, *(context + " ".join(questions) for context, questions in PASSAGES)]
    for seed, name in enumerate(MODELS):
        torch.manual_seed(seed)
        family, task = name.split("-")
        tokenizer = _tokenizer(family, texts)
        model = CLASSES[task].from_config(_config(family, task, tokenizer.get_vocab_size()))
        for key, value in model.named_parameters():
            # They start at exactly 0 or 1, which would hide a mix-up.
            value.data += 0.1 * torch.randn_like(value) * (value.dim() == 1 or "token_type" in key)
        model.save_pretrained(fixtures / "encoders" / name)
        tokenizer.save(str(fixtures / "encoders" / name / "tokenizer.json"), pretty=False)


def _write_data(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    words = [[(*word.split("/"), "O")[:2] for word in sentence.split()] for sentence in SENTENCES]
    lines = ("".join(f"{word}\t{tag}\n" for word, tag in sentence) for sentence in words)
    (folder / "sentences.tsv").write_text("\n".join(lines))

    def entry(context: str, question: str, answers: list[str]) -> dict:
        placed = [{"text": text, "answer_start": context.index(text)} for text in answers]
        return {"question": question, "answers": placed}

    paragraphs = [
        {"context": context, "qas": [entry(context, *pair) for pair in questions.items()]}
        for context, questions in PASSAGES
    ]
    squad = json.dumps({"data": [{"paragraphs": paragraphs}]}, ensure_ascii=False)
    (folder / "questions.json").write_text(squad + "\n")

    shares = pyarrow.array([0.0, 0.5, 0.49, None], pyarrow.float32())
    comments = {
        "text": ["A fine day", 'You fool,\n"sir"', "Café 😀", ""],
        "toxicity": shares,
        "insult": shares,
    }
    pyarrow.parquet.write_table(pyarrow.table(comments), folder / "comments.parquet")


def _config(family: str, task: str, vocabulary: int) -> transformers.PreTrainedConfig:
    names = {"classification": ["not toxic", "toxic"], "tagging": TAGS, "answering": ["start", "end"]}[task]
    shared = {"vocab_size": vocabulary, "initializer_range": 0.3, "id2label": dict(enumerate(names))}
    if family == "distilbert":
        sizes = {"dim": 8, "hidden_dim": 12, "n_heads": 2, "n_layers": 2}
        return transformers.DistilBertConfig(max_position_embeddings=MAX_TOKENS, **sizes, **shared)
    shared |= {"hidden_size": 8, "intermediate_size": 12, "num_attention_heads": 2, "num_hidden_layers": 2}
    if family == "bert":
        return transformers.BertConfig(max_position_embeddings=MAX_TOKENS, **shared)
    kind = transformers.RobertaConfig if family == "roberta" else transformers.XLMRobertaConfig
    return kind(max_position_embeddings=MAX_TOKENS + 2, type_vocab_size=1, layer_norm_eps=0.01, **shared)


def _tokenizer(family: str, texts: list[str]) -> tokenizers.Tokenizer:
    if family.endswith("bert"):
        tokenizer = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
        tokenizer.train_from_iterator(
            texts, trainers.WordPieceTrainer(vocab_size=260, special_tokens=specials)
        )
        return tokenizer
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    if family == "roberta":
        tokenizer = tokenizers.Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=300, special_tokens=specials, initial_alphabet=alphabet)
    else:
        tokenizer = tokenizers.Tokenizer(models.Unigram())
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        trainer = trainers.UnigramTrainer(vocab_size=200, special_tokens=specials, unk_token="<unk>")
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), False, False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer
