"""AugMix at severity 1 by Pillow's own operations, with the engine's draws. It takes small images only."""

import math

import numpy as np
import torch
import torchvision.transforms.functional as T
from PIL import Image, ImageOps

from .chacha import Draws

BILINEAR = Image.Resampling.BILINEAR


def below(draws: Draws, count: int) -> int:
    return int(draws.between(0, count))


def operation(image: Image.Image, draws: Draws) -> Image.Image:
    def affine(*matrix: float) -> Image.Image:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, BILINEAR)

    which, level = below(draws, 9), draws.between(0.1, 1) / 10
    signed = -level if below(draws, 2) == 0 else level
    shift = int(signed * image.width / 3)
    return [
        lambda: ImageOps.autocontrast(image),
        lambda: ImageOps.equalize(image),
        lambda: ImageOps.posterize(image, 4 - int(4 * level)),
        lambda: image.rotate(int(30 * signed), BILINEAR),
        lambda: ImageOps.solarize(image, 256 - int(256 * level)),
        lambda: affine(1, 0.3 * signed, 0, 0, 1, 0),
        lambda: affine(1, 0, 0, 0.3 * signed, 1, 0),
        lambda: affine(1, 0, shift, 0, 1, 0),
        lambda: affine(1, 0, 0, 0, 1, shift),
    ][which]()


def view(pixels: torch.Tensor, draws: Draws) -> torch.Tensor:
    side = pixels.shape[-1]
    border = math.ceil(side / 8)
    top, left = (below(draws, 2 * border + 1) for _ in range(2))
    plain = T.to_pil_image(T.crop(T.pad((255 * pixels).round().byte(), border), top, left, side, side))
    plain = ImageOps.mirror(plain) if below(draws, 2) == 0 else plain
    weights, kept = -np.log(1 - draws.take(3)), draws.between(0, 1)
    mixed = kept * T.to_tensor(plain)
    for weight in weights / weights.sum():
        chained = plain
        for _ in range(1 + below(draws, 3)):
            chained = operation(chained, draws)
        mixed += (1 - kept) * weight * T.to_tensor(chained)
    return mixed


def with_views(pixels: torch.Tensor, count: int, draws: Draws) -> torch.Tensor:
    return torch.stack([pixels, *(view(pixels, draws) for _ in range(count))])
