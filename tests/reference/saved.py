"""Models as users save them, and what their own libraries predict. Run it from `tests/`:

python -m reference.saved write fixtures/saved
python -m reference.saved predict MODEL_FOLDER INPUTS.json
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import peft
import timm
import torch
import transformers
from PIL import Image, ImageOps

TEXTS = ["you are a fool", "what a nice day it is"]
CLASSES = ["cat", "dog", "fox"]
# Relative to the fixtures, which is where the tests run the binary.
BASE = "encoders/bert-classification"


def probabilities(model: torch.nn.Module, folder: Path | str, inputs: list[str]) -> list[list[float]]:
    """`inputs` are texts or images' paths. `folder`, or a hub id, has the tokenizer or the preprocessing."""

    def photos() -> list[Image.Image]:
        return [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in inputs]

    with torch.no_grad():
        model.eval()
        if hasattr(model, "pretrained_cfg"):
            transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
            logits = model(torch.stack([transform(photo) for photo in photos()]))
        elif model.main_input_name == "pixel_values":
            processor = transformers.AutoImageProcessor.from_pretrained(folder)
            logits = model(**processor(photos(), return_tensors="pt")).logits
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            batches = (tokenizer(text, truncation=True, return_tensors="pt") for text in inputs)
            logits = torch.cat([model(**batch).logits for batch in batches])
    return logits.softmax(1).tolist()


def load(folder: Path) -> torch.nn.Module:
    """Fails on any tensor that is missing or left over."""
    if "architecture" in json.loads((folder / "config.json").read_text()):
        return timm.create_model(f"local-dir:{folder}", pretrained=True)
    is_for_images = (folder / "preprocessor_config.json").exists()
    auto = (
        transformers.AutoModelForImageClassification
        if is_for_images
        else transformers.AutoModelForSequenceClassification
    )
    model, faults = auto.from_pretrained(folder, output_loading_info=True, dtype=torch.float32)
    assert not any(faults.values()), faults
    return model


def shaken(model: torch.nn.Module) -> torch.nn.Module:
    """So that no bias is zero, no scale is one, and the classes differ."""
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    return model


def write_vits(out: Path) -> None:
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
    config = transformers.ViTConfig(**sizes, image_size=24, patch_size=8, id2label=dict(enumerate(CLASSES)))
    shaken(transformers.ViTForImageClassification(config)).half().save_pretrained(out / "vit")
    transformers.ViTImageProcessor(size={"height": 24, "width": 24}).save_pretrained(out / "vit")

    arguments = {"img_size": 24, "patch_size": 8, "embed_dim": 12, "depth": 2, "num_classes": 3}
    overlay = {"input_size": (3, 24, 24), "crop_pct": 0.8}
    model = shaken(timm.create_model("vit_tiny_patch16_224", pretrained_cfg_overlay=overlay, **arguments))
    timm.models.save_for_hf(
        model, out / "timm-vit", {"label_names": CLASSES}, model_args=arguments, safe_serialization=True
    )


def write(out: Path) -> None:
    torch.manual_seed(0)
    base, photo = out.parent / BASE, out / "photo.png"
    write_vits(out)
    noise = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((64, 48), Image.Resampling.BICUBIC).save(photo)
    expected = {
        name: probabilities(load(out / name), out / name, [str(photo)]) for name in ["vit", "timm-vit"]
    }

    load(base).bfloat16().save_pretrained(out / "shards", max_shard_size="5KB")
    shutil.copy(base / "tokenizer.json", out / "shards")
    expected["shards"] = probabilities(load(out / "shards"), base, TEXTS)

    targets = ["query", "intermediate.dense", "pooler.dense"]
    config = peft.LoraConfig(
        task_type="SEQ_CLS",
        r=4,
        lora_alpha=3,
        alpha_pattern={"query": 1},
        use_rslora=True,
        target_modules=targets,
    )
    adapted = shaken(peft.get_peft_model(load(base), config))
    adapted.peft_config["default"].base_model_name_or_path = BASE
    adapted.save_pretrained(out / "lora", save_embedding_layers=False)
    (out / "lora/README.md").unlink()
    expected["lora"] = probabilities(adapted, base, TEXTS)
    (out / "expected.json").write_text(json.dumps({"texts": TEXTS, "probabilities": expected}) + "\n")


if __name__ == "__main__":
    command, folder, *rest = sys.argv[1:]
    if command == "write":
        write(Path(folder))
    else:
        inputs = json.loads(Path(rest[0]).read_text())
        print(json.dumps(probabilities(load(Path(folder)), Path(folder), inputs)))
