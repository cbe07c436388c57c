"""CoTTA's augmentation by torchvision's own transforms, with the engine's draws."""

import torch
import torchvision.transforms.functional as T

from .chacha import Draws

JITTERS = [
    (T.adjust_brightness, 0.6, 1.4),
    (T.adjust_contrast, 0.7, 1.3),
    (T.adjust_saturation, 0.5, 1.5),
    (T.adjust_hue, -0.06, 0.06),
    (T.adjust_gamma, 0.7, 1.3),
]


def augment(images: torch.Tensor, draws: Draws, light: bool) -> torch.Tensor:
    count, channels, side, _ = images.shape
    order = draws.permutation(len(JITTERS))
    amounts = [draws.between(low, high) for _, low, high in JITTERS]
    for place in order:
        images = JITTERS[place][0](images, amounts[place])
    angle = draws.between(-15, 15)
    down, right = (round(draws.between(-1, 1) * 2 * side / 16) for _ in range(2))
    scale, sigma, mirrors = draws.between(0.9, 1.1), draws.between(0.001, 0.5), draws.between(0, 1) < 0.5

    images = T.pad(images, side // 2, padding_mode="reflect" if light else "edge")
    images = T.affine(images, angle, [right, down], scale, 0.0, T.InterpolationMode.BILINEAR)
    images = T.center_crop(images if light else T.gaussian_blur(images, 5, sigma), side)
    images = T.hflip(images) if mirrors else images
    if light:
        return images
    noise = torch.tensor(draws.normal(images.numel())).float().view(count, side, side, channels)
    return (images + 0.005 * noise.permute(0, 3, 1, 2)).clamp(0, 1)


def shuffle_patches(image: torch.Tensor, draws: Draws) -> torch.Tensor:
    patches = [patch for strip in image.chunk(4, 1) for patch in strip.chunk(4, 2)]
    patches = [patches[place] for place in draws.permutation(16)]
    return torch.cat([torch.cat(patches[first : first + 4], 2) for first in range(0, 16, 4)], 1)
