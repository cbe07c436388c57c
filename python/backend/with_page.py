"""Maturin's build backend, which first puts the page in the package if it can be had."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import maturin
from maturin import (  # noqa: F401
    build_editable,
    get_requires_for_build_editable,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "python" / "driftwise" / "page"


def has_web_tools() -> bool:
    if not all(map(shutil.which, ["bash", "rustc", "trunk", "wasm-bindgen"])):
        return False
    command = ["rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown"]
    libraries = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    return bool(libraries) and Path(libraries).is_dir()


def find_page(work: Path) -> Path | None:
    """Returns the page that `DRIFTWISE_PAGE` names, or else builds one in `work` if its tools are here."""
    given = os.environ.get("DRIFTWISE_PAGE")
    if given and Path(given, "index.html").exists():
        return Path(given)
    command, environment = ["bash", str(ROOT / "dev"), "page"], os.environ | {"DRIFTWISE_DEV": str(work)}
    is_built = has_web_tools() and subprocess.run(command, env=environment).returncode == 0
    return work / "page" if is_built else None


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as work:
        page = find_page(Path(work))
        # One of an earlier build would not match this engine.
        shutil.rmtree(PAGE, ignore_errors=True)
        if page:
            shutil.copytree(page, PAGE)
        else:
            print("The page can't be built here, so this wheel has all but the page.", file=sys.stderr)
    return maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
