"""The 19 corruptions by SciPy, OpenCV and Pillow, on made-up images. Pixels run from 0 to 1."""

import colorsys
import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage

from .data import shared

RANDOM = np.random.default_rng(0)
LUMA = np.array([0.299, 0.587, 0.114])


def _blur(x: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(x, sigma, mode="nearest", axes=(0, 1))


def to_bytes(x: np.ndarray) -> np.ndarray:
    return (x.clip(0, 1) * 255 + 1e-6).astype(np.uint8)


def _zoom(x: np.ndarray, factor: float) -> np.ndarray:
    side, crop = len(x), int(np.ceil(round(len(x) / factor, 9)))
    top = (side - crop) // 2
    zoomed = ndimage.zoom(x[top : top + crop, top : top + crop], (factor, factor, 1), order=1, mode="nearest")
    trim = (len(zoomed) - side) // 2
    return zoomed[trim : trim + side, trim : trim + side]


def _streak(x: np.ndarray, radius: int, sigma: float, degrees: float) -> np.ndarray:
    steps, angle = np.arange(2 * radius + 1), np.radians(degrees)
    weights, places = np.exp(-(steps**2) / (2 * sigma**2)), np.arange(len(x))
    moved = [
        [(places + round(step * turn(angle))).clip(0, len(x) - 1) for turn in (np.sin, np.cos)]
        for step in steps
    ]
    return np.average([x[rows][:, columns] for rows, columns in moved], 0, weights)


def _in_hsv(x: np.ndarray, change: Callable[[float, float], tuple[float, float]]) -> np.ndarray:
    pixels = [colorsys.rgb_to_hsv(*pixel) for pixel in x.reshape(-1, 3)]
    return np.reshape([colorsys.hsv_to_rgb(hue, *change(s, v)) for hue, s, v in pixels], x.shape)


def gaussian_noise(x: np.ndarray, sigma: float) -> np.ndarray:
    return RANDOM.normal(x, sigma)


def shot_noise(x: np.ndarray, photons: float) -> np.ndarray:
    return RANDOM.poisson(x * photons) / photons


def impulse_noise(x: np.ndarray, chance: float) -> np.ndarray:
    return np.where(RANDOM.random(x.shape) < chance, RANDOM.integers(0, 2, x.shape), x)


def speckle_noise(x: np.ndarray, sigma: float) -> np.ndarray:
    return x * RANDOM.normal(1, sigma, x.shape)


def gaussian_blur(x: np.ndarray, sigma: float) -> np.ndarray:
    return _blur(x, sigma)


def defocus_blur(x: np.ndarray, radius: float, sigma: float) -> np.ndarray:
    line = np.arange(-max(8, radius), max(8, radius) + 1)
    disc = (line[:, None] ** 2 + line**2 <= radius**2).astype(float)
    return cv2.filter2D(x, -1, cv2.GaussianBlur(disc / disc.sum(), (5, 5) if radius > 8 else (3, 3), sigma))


def glass_blur(x: np.ndarray, sigma: float, reach: int, passes: int) -> np.ndarray:
    x, places = to_bytes(_blur(x, sigma)), range(len(x) - reach, reach, -1)
    for offsets in RANDOM.integers(-reach, reach, (passes, len(x), len(x), 2)).tolist():
        for row in places:
            for column in places:
                down, right = offsets[row][column]
                x[row, column] = x[row + down, column + right]
    return _blur(x / 255, sigma)


def motion_blur(x: np.ndarray, radius: int, sigma: float) -> np.ndarray:
    return _streak(x, radius, sigma, RANDOM.uniform(-45, 45))


def zoom_blur(x: np.ndarray, last: int, step: int) -> np.ndarray:
    return np.mean([x, *[_zoom(x, percent / 100) for percent in range(100, last + 1, step)]], 0)


def snow(
    x: np.ndarray, mean: float, spread: float, zoom: float, cut: float, radius: int, sigma: float, kept: float
) -> np.ndarray:
    layer = _zoom(RANDOM.normal(mean, spread, (len(x), len(x), 1)), zoom)
    layer = _streak(to_bytes(layer * (layer >= cut)) / 255, radius, sigma, RANDOM.uniform(-135, -45))
    return (
        kept * x + (1 - kept) * np.maximum(x, 1.5 * (x @ LUMA)[..., None] + 0.5) + layer + layer[::-1, ::-1]
    )


def frost(x: np.ndarray, kept: float, cover: float) -> np.ndarray:
    files = sorted(Path(f"{shared()}/frost").glob("frost[1-5].*"))
    photo = np.asarray(Image.open(files[RANDOM.integers(5)]).convert("RGB"))
    photo = cv2.resize(photo, None, fx=0.2, fy=0.2) if len(x) <= 64 else photo
    top, left = RANDOM.integers(0, np.array(photo.shape[:2]) - len(x))
    return kept * x + cover * photo[top : top + len(x), left : left + len(x)] / 255


def fog(x: np.ndarray, strength: float, decay: float) -> np.ndarray:
    """Each level doubles the map: first the squares' centres, then the midpoints of their sides."""
    haze: np.ndarray = np.zeros((1, 1))
    wobble = 100.0
    while len(haze) < len(x):
        haze = np.kron(haze, [[1, 0], [0, 0]])
        noise = RANDOM.uniform(-(wobble**2), wobble**2, haze.shape)
        odd = np.arange(len(haze)) % 2
        for fresh, neighbours in (
            (2, [[1, 0, 1], [0, 0, 0], [1, 0, 1]]),
            (1, [[0, 1, 0], [1, 0, 1], [0, 1, 0]]),
        ):
            mean = ndimage.convolve(haze, np.array(neighbours) / 4, mode="wrap")
            haze = np.where(odd[:, None] + odd == fresh, mean + noise, haze)
        wobble /= decay
    haze = ((haze - haze.min()) / np.ptp(haze))[: len(x), : len(x), None]
    return (x + strength * haze) * x.max() / (x.max() + strength)


def brightness(x: np.ndarray, gain: float) -> np.ndarray:
    return _in_hsv(x, lambda saturation, value: (saturation, min(value + gain, 1)))


def saturate(x: np.ndarray, factor: float, gain: float) -> np.ndarray:
    return _in_hsv(x, lambda saturation, value: (min(saturation * factor + gain, 1), value))


def contrast(x: np.ndarray, factor: float) -> np.ndarray:
    return (x - x.mean((0, 1))) * factor + x.mean((0, 1))


def elastic_transform(x: np.ndarray, strength: float, sigma: float, jitter: float) -> np.ndarray:
    side = len(x)
    points = (side // 2 + side // 3 * np.array([[1, 1], [1, -1], [-1, -1]])).astype(np.float32)
    matrix = cv2.getAffineTransform(
        points, points + RANDOM.uniform(-jitter, jitter, (3, 2)).astype(np.float32)
    )
    x = cv2.warpAffine(x, matrix, (side, side), borderMode=cv2.BORDER_REFLECT_101)
    fields = ndimage.gaussian_filter(RANDOM.uniform(-1, 1, (2, side, side)), sigma, truncate=3, axes=(1, 2))
    places = np.indices((side, side)) + strength * fields
    return np.dstack(
        [ndimage.map_coordinates(x[..., channel], places, order=1, mode="reflect") for channel in range(3)]
    )


def pixelate(x: np.ndarray, share: float) -> np.ndarray:
    small = Image.fromarray(to_bytes(x)).resize((int(len(x) * share),) * 2, Image.Resampling.BOX)
    return np.array(small.resize(x.shape[:2], Image.Resampling.BOX)) / 255


def jpeg_compression(x: np.ndarray, quality: int) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(to_bytes(x)).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file)) / 255


def spatter(
    x: np.ndarray, mean: float, spread: float, sigma: float, cut: float, strength: float, mud: bool
) -> np.ndarray:
    liquid = _blur(RANDOM.normal(mean, spread, x.shape[:2]), sigma)
    if mud:
        cover = _blur((liquid > cut).astype(float), strength)[..., None]
        return x + cover * (cover >= 0.8) * (np.array([63, 42, 20]) / 255 - x)
    drops = to_bytes(liquid * (liquid >= cut))
    distance = cv2.distanceTransform(255 - cv2.Canny(drops, 50, 150), cv2.DIST_L2, 5).clip(max=20)
    relief = cv2.equalizeHist(cv2.blur(distance, (3, 3)).astype(np.uint8))
    light = cv2.blur(
        cv2.filter2D(relief, cv2.CV_8U, np.array([[-2.0, -1, 0], [-1, 1, 1], [0, 1, 2]])), (3, 3)
    )
    shine = (drops * light.astype(float))[..., None]
    return x + strength * shine / max(shine.max(), 1) * np.array([175, 238, 238]) / 255
