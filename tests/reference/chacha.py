"""ChaCha8, keyed as the engine keys it, so that methods meet the same random draws here."""

import struct

import numpy as np

DROPOUT, RESTORE, TRAIN, AUGMENT, CLUSTER, PROBE, CUT = 6, 7, 9, 12, 13, 14, 15
COLUMNS_THEN_DIAGONALS = [
    *[(0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)],
    *[(0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)],
]


class Draws:
    """The draws for one purpose at one position of the stream, under the seed 0."""

    def __init__(self, purpose: int, position: int) -> None:
        self.key = np.frombuffer(b"expand 32-byte k" + struct.pack("<4Q", 0, purpose, position, 0), "<u4")
        self.used = 0

    def take(self, count: int) -> np.ndarray:
        """The next `count` draws from [0, 1)."""
        first, skip = divmod(self.used, 16)
        self.used += count
        blocks = np.arange(first, self.used // 16 + 1)
        start = np.zeros((16, len(blocks)), np.uint32)
        start[:12], start[12] = self.key[:, None], blocks
        x = start.copy()
        for a, b, c, d in COLUMNS_THEN_DIAGONALS * 4:
            for total, term, mixed, turn in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                x[total] += x[term]
                x[mixed] ^= x[total]
                x[mixed] = x[mixed] << turn | x[mixed] >> (32 - turn)
        return ((x + start).T.reshape(-1)[skip : skip + count] >> 8).astype(np.float32) / 2**24

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * float(self.take(1)[0])

    def permutation(self, count: int) -> list[int]:
        return self.take(count).argsort(kind="stable").tolist()

    def normal(self, count: int) -> np.ndarray:
        radius, angle = self.take(2 * count).reshape(count, 2).T
        return np.sqrt(-2 * np.log(1 - radius)) * np.cos(2 * np.pi * angle)

    def dropout_mask(self, rate: float, shape: tuple[int, ...]) -> np.ndarray:
        return ((self.take(int(np.prod(shape))).reshape(shape) >= rate) / (1 - rate)).astype(np.float32)
