"""Checks a GPU, and times driftwise on it beside PyTorch on CUDA: python3 gpu_kit.py [RESULT.json]

It needs `driftwise.xz` beside it and a Vulkan driver, and no network. Without torch, transformers
and safetensors, driftwise is timed alone. It stops after ten minutes, and keeps what it has.
"""

import json
import lzma
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS = 570
# The most telling come first, since time may run out.
WORKS = [
    "tent-wrn28-10",
    "tent-resnet50",
    "tent-distilbert",
    "tent-resnet20",
    "uitta-distilbert",
    "staf-distilbert",
    "uitta-resnet20",
]
# torch.compile takes a minute or so for each of these.
COMPILED = WORKS[:3]
SHIFTS = (
    "gaussian_noise,shot_noise,impulse_noise,defocus_blur,motion_blur,"
    "zoom_blur,fog,brightness,contrast,pixelate"
)


def run(binary: Path, deadline: float, *words: str) -> dict:
    """Returns a command's JSON or its text, or what went wrong."""
    print("driftwise", *words, file=sys.stderr, flush=True)
    try:
        left = max(deadline - time.monotonic(), 0.01)
        done = subprocess.run(
            [binary, *words, "--device", "gpu"], capture_output=True, text=True, timeout=left
        )
    except subprocess.TimeoutExpired:
        return {"error": "the time ran out"}
    failure = {"error": done.stderr.strip().splitlines()[-1:]} if done.returncode else {}
    if "--json" in words and not failure:
        return json.loads(done.stdout)
    # The lines before the GPU's name folders of this machine.
    return {"lines": done.stdout.partition("GPU: ")[2].splitlines(), **failure}


def main() -> None:
    out, deadline = Path(sys.argv[1] if sys.argv[1:] else "driftwise-gpu.json"), time.monotonic() + SECONDS
    result: dict = {"format": 1, "system": platform.platform(), "error_by_precision": {}, "speed": {}}
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder) / "driftwise"
        with lzma.open(Path(__file__).with_name("driftwise.xz")) as packed, binary.open("wb") as file:
            shutil.copyfileobj(packed, file)
        binary.chmod(0o755)
        result["parity"] = run(binary, deadline, "doctor")
        out.write_text(json.dumps(result, indent=1))
        if "error" in result["parity"]:
            sys.exit(f"The GPU failed its check: {result['parity']['error']}. {out} has the details.")
        for precision in ("float32", "bf16"):
            words = ["--method", "tent", "--shift", SHIFTS, "--precision", precision, "--json"]
            summary = run(binary, deadline, "run", *words)
            result["error_by_precision"][precision] = summary["error"]
        for work in WORKS:
            words = ["--work", work, "--repeats", "1", "--json", *["--compile"] * (work in COMPILED)]
            result["speed"][work] = run(binary, deadline, "speed", *words)
            out.write_text(json.dumps(result, indent=1))
    print(f"Wrote {out}")


if __name__ == "__main__":
    main()
