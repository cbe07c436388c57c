"""Tiny models with random weights, which even a software GPU runs quickly."""

import json
import string
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file


def write_models(folder: Path) -> None:
    torch.manual_seed(0)
    _write_resnet(folder / "tiny-resnet.safetensors", [2, 4, 8], channels=1, side=28)
    _write_resnet(folder / "tiny-colour.safetensors", [2, 4, 8, 16], channels=3, side=28)
    _write_distilbert(folder)


def _save(tensors: dict[str, torch.Tensor], path: Path, **card: object) -> None:
    save_file(tensors, path, {"driftwise": json.dumps({"format": 1, **card})})


def _write_resnet(path: Path, widths: list[int], channels: int, side: int) -> None:
    tensors = {"linear.weight": torch.randn(10, widths[-1]), "linear.bias": torch.randn(10) / 10}
    layers = [("", 1, channels, widths[0])]
    for stage, (inputs, width) in enumerate(zip([widths[0], *widths], widths, strict=False), 1):
        layers += [(f"layer{stage}.0.", 1, inputs, width), (f"layer{stage}.0.", 2, width, width)]
    for prefix, number, inputs, width in layers:
        tensors[f"{prefix}conv{number}.weight"] = torch.randn(width, inputs, 3, 3) / (3 * inputs**0.5)
        for part, centre in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            tensors[f"{prefix}bn{number}.{part}"] = centre + torch.randn(width) / 10
    _save(
        tensors,
        path,
        classes=list(string.digits),
        side=side,
        mean=[0.5] * channels,
        deviation=[0.25] * channels,
    )


def _write_distilbert(folder: Path) -> None:
    letters = list(string.ascii_lowercase)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,?", "the", "you", *letters]
    vocabulary += [f"##{letter}" for letter in letters]
    sizes = {"dim": 16, "hidden_dim": 24, "n_heads": 2, "n_layers": 2, "max_position_embeddings": 48}
    config = transformers.DistilBertConfig(vocab_size=len(vocabulary), initializer_range=0.3, **sizes)
    model = folder / "tiny-distilbert"
    transformers.DistilBertForSequenceClassification(config).save_pretrained(model)
    (model / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    transformers.AutoTokenizer.from_pretrained(model).backend_tokenizer.save(
        str(folder / "tiny-tokenizer.json")
    )

    adapter = {}
    for layer in range(2):
        name = f"transformer.layer.{layer}.attention.v_lin"
        adapter[f"{name}.lora_A.weight"] = torch.randn(2, 16) / 4
        adapter[f"{name}.lora_B.weight"] = torch.randn(16, 2) / 4
    card = {"base": "tests/tiny-distilbert", "classes": ["not toxic", "toxic"], "max_tokens": 48}
    _save(adapter, folder / "tiny-adapter.safetensors", **card)
