"""Models whose files say how to load them, and what their own libraries make of them. Run it from `tests/`:

python -m reference.loading fixtures/loading
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision.transforms.functional import normalize, to_tensor

from .saved import CLASSES, load, probabilities, shaken

TEXTS = ["You are [SEP] a fool </s>", "Café 北京 driftwise <x> day", "you are a fool , what a nice day " * 3]
BERT, ROBERTA = "encoders/bert-classification", "encoders/roberta-classification"
# A model's folder, whether it has only its vocabulary, and its tokenizer's settings.
TOKENIZERS: list[tuple[str, bool, dict[str, Any]]] = [
    (BERT, True, {}),
    (BERT, True, {"strip_accents": False, "tokenize_chinese_chars": False}),
    (BERT, True, {"split_special_tokens": True}),
    (BERT, False, {"do_lower_case": False, "strip_accents": True}),
    (BERT, False, {"tokenize_chinese_chars": False}),
    (BERT, False, {"model_max_length": 9}),
    (BERT, False, {"model_max_length": 9, "truncation_side": "left"}),
    (ROBERTA, True, {}),
    (ROBERTA, True, {"add_prefix_space": True}),
    (ROBERTA, False, {"add_prefix_space": True, "model_max_length": 20, "truncation_side": "left"}),
]


def tokenizer_case(source: Path, is_bare: bool, settings: dict[str, Any], added: bool) -> dict[str, Any]:
    """`files` replace the model's own `tokenizer.json`, unless they lack a vocabulary."""
    model = json.loads((source / "tokenizer.json").read_text())["model"]
    files = {"tokenizer_config.json": json.dumps({"model_max_length": 64} | settings)}
    if is_bare and model["type"] == "WordPiece":
        words = sorted(model["vocab"], key=model["vocab"].get)
        if added:
            # The model has no spare embeddings, so two words make room.
            words = words[:-2]
            files["added_tokens.json"] = json.dumps({"driftwise": len(words), "<x>": len(words) + 1})
        files["vocab.txt"] = "\n".join(words) + "\n"
    elif is_bare:
        files["vocab.json"] = json.dumps(model["vocab"])
        files["merges.txt"] = "#version: 0.2\n" + "".join(" ".join(pair) + "\n" for pair in model["merges"])
    with tempfile.TemporaryDirectory() as folder:
        for name in ["config.json"] + ["tokenizer.json"] * (not is_bare):
            shutil.copy(source / name, folder)
        for name, text in files.items():
            Path(folder, name).write_text(text)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = [
        load(source)(**tokenizer(text, truncation=True, return_tensors="pt")).logits.softmax(1)[0].tolist()
        for text in TEXTS
    ]
    return {"model": f"encoders/{source.name}", "files": files, "probabilities": expected}


def vit_adapters(out: Path, photo: str) -> dict[str, list[list[float]]]:
    """One on a classifier, with preprocessing of its own, and one on a base that has no head."""
    fixtures, expected = out.parent, {}
    vit = transformers.ViTForImageClassification.from_pretrained(fixtures / "saved/vit", dtype=torch.float32)
    shaken(transformers.ViTModel(vit.config)).save_pretrained(out / "vit-body")
    shutil.copy(fixtures / "saved/vit/preprocessor_config.json", out / "vit-body")
    for name, base in [("vit-lora", "saved/vit"), ("vit-body-lora", "loading/vit-body")]:
        model = transformers.ViTForImageClassification.from_pretrained(fixtures / base, dtype=torch.float32)
        targets = ["q_proj", "v_proj", "o_proj", "fc1", "fc2"]
        config = peft.LoraConfig(r=2, lora_alpha=3, target_modules=targets, modules_to_save=["classifier"])
        adapted = shaken(peft.get_peft_model(model, config))
        adapted.peft_config["default"].base_model_name_or_path = base
        adapted.save_pretrained(out / name, save_embedding_layers=False)
        (out / name / "README.md").unlink()
        processor = fixtures / base
        if name == "vit-lora":
            processor = out / name
            size = {"height": 24, "width": 24}
            transformers.ViTImageProcessor(size=size, image_mean=[0.1, 0.2, 0.9]).save_pretrained(processor)
        expected[name] = probabilities(adapted, processor, [photo])
    return expected


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, shortcut: str) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        projection = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.add_module(shortcut, nn.Sequential(*projection * (stride > 1)))
        self.shortcut_name = shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        inner = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (inner + getattr(self, self.shortcut_name)(x)).relu()


def cifar_resnet(
    path: Path, names: tuple[str, str], pools: bool, std: list[float], photo: str
) -> list[list[float]]:
    """A narrow ResNet with a 3×3 stem and four stages, in a publisher's names for shortcuts and head."""
    network = nn.Sequential()
    network.add_module("conv1", nn.Conv2d(3, 4, 3, 1, 1, bias=False))
    network.add_module("bn1", nn.BatchNorm2d(4))
    network.add_module("relu", nn.ReLU())
    network.add_module("pool", nn.MaxPool2d(3, 2, 1) if pools else nn.Identity())
    for stage in range(4):
        network.add_module(f"layer{stage + 1}", nn.Sequential(Block(4, 4, 1 + (stage > 0), names[0])))
    network.add_module("mean", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    network.add_module(names[1], nn.Linear(4, len(CLASSES)))
    save_file(shaken(network).eval().state_dict(), path)
    pixels = normalize(to_tensor(Image.open(photo)), [0.4914, 0.4822, 0.4465], std)
    return network(pixels[None]).softmax(1).tolist()


def write(out: Path) -> None:
    torch.manual_seed(0)
    out.mkdir(exist_ok=True)
    photo = Image.open(out.parent / "saved/photo.png")
    photo.resize((24, 24)).save(out / "24.png")
    photo.resize((32, 32)).save(out / "32.png")
    small = str(out / "32.png")
    images = vit_adapters(out, str(out / "24.png"))
    for name, names, pools, std in [
        ("kuangliu", ("shortcut", "linear"), False, [0.2023, 0.1994, 0.2010]),
        ("huyvnphan", ("downsample", "fc"), True, [0.2471, 0.2435, 0.2616]),
    ]:
        images[name] = cifar_resnet(out / f"{name}.safetensors", names, pools, std, small)
    cases = [
        tokenizer_case(out.parent / model, is_bare, settings, False)
        for model, is_bare, settings in TOKENIZERS
    ]
    cases.append(tokenizer_case(out.parent / BERT, True, {}, True))
    (out / "expected.json").write_text(
        json.dumps({"texts": TEXTS, "tokenizers": cases, "images": images}) + "\n"
    )


if __name__ == "__main__":
    with torch.no_grad():
        write(Path(sys.argv[1]))
