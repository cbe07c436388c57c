"""ChaCha8, keyed as the engine keys it, so that STAF meets the same random draws here."""

import struct

import numpy as np

DROPOUT, RESTORE = 6, 7
COLUMNS_THEN_DIAGONALS = [
    *[(0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)],
    *[(0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)],
]


def uniform(count: int, purpose: int, position: int, seed: int = 0) -> np.ndarray:
    """The first `count` draws from [0, 1)."""
    blocks = -(-count // 16)
    start = np.zeros((16, blocks), np.uint32)
    start[:12] = np.frombuffer(b"expand 32-byte k" + struct.pack("<4Q", seed, purpose, position, 0), "<u4")[
        :, None
    ]
    start[12] = np.arange(blocks)
    x = start.copy()
    for a, b, c, d in COLUMNS_THEN_DIAGONALS * 4:
        for total, term, mixed, turn in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
            x[total] += x[term]
            x[mixed] ^= x[total]
            x[mixed] = x[mixed] << turn | x[mixed] >> (32 - turn)
    return ((x + start).T.reshape(-1)[:count] >> 8).astype(np.float32) / 2**24
