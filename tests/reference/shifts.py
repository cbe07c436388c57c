"""The corruptions that draw nothing at random, by NumPy and Pillow, on one made-up image."""

import io

import numpy as np
import torch
from PIL import Image

SIDE = 32


def _convolve(image: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    padded = np.pad(image, len(kernel) // 2, mode="reflect")
    return (np.lib.stride_tricks.sliding_window_view(padded, kernel.shape) * kernel).sum((2, 3))


def defocus_blur(image: np.ndarray, radius: float, sigma: float) -> np.ndarray:
    y, x = np.mgrid[-8:9, -8:9]
    disc = (x**2 + y**2 <= radius**2).astype(float)
    bell = np.exp(-(np.arange(-1, 2) ** 2) / (2 * sigma**2))
    kernel = _convolve(disc / disc.sum(), np.outer(bell, bell) / bell.sum() ** 2)
    return np.stack([_convolve(image[:, :, channel], kernel) for channel in range(3)], 2)


def contrast(image: np.ndarray, factor: float) -> np.ndarray:
    return (image - image.mean((0, 1))) * factor + image.mean((0, 1))


def pixelate(image: np.ndarray, share: float) -> np.ndarray:
    small = Image.fromarray(image).resize((int(SIDE * share),) * 2, Image.Resampling.BOX)
    return np.array(small.resize((SIDE, SIDE), Image.Resampling.BOX))


def jpeg_compression(image: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def examples() -> dict[str, torch.Tensor]:
    y, x, channel = np.mgrid[:SIDE, :SIDE, :3]
    waves = 128 + 50 * np.sin(x / 4 + channel) + 40 * np.cos(y / 3) + 25 * np.sin(x * y / 7)
    image = waves.astype(np.uint8)
    results = {
        "clean": image,
        "defocus_blur:2": defocus_blur(image, 0.4, 0.5),
        "defocus_blur:5": defocus_blur(image, 1.5, 0.1),
        "contrast:5": contrast(image, 0.15),
        "pixelate:3": pixelate(image, 0.85),
        "pixelate:5": pixelate(image, 0.65),
        "jpeg_compression:5": jpeg_compression(image, 40),
    }
    return {
        name: torch.tensor(result.clip(0, 255).astype(np.uint8)).half() for name, result in results.items()
    }
