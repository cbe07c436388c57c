"""Bootstrap intervals. An array of figures has that of the sample, and then one for each resampling."""

from functools import cache

import numpy as np

DRAWS = 2000


@cache
def resamplings(size: int, seed: int = 0) -> np.ndarray:
    """How often each item is drawn."""
    drawn = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), DRAWS)
    return np.vstack([np.ones(size), drawn])


def with_interval(figures: np.ndarray, sign: str = "+") -> str:
    # Adding zero takes the sign off a figure that rounds to nothing.
    figure, low, high = np.round([figures[0], *np.percentile(figures[1:], [2.5, 97.5])], 1) + 0.0
    return f"{figure:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def verdict(leads: np.ndarray, by: float) -> str:
    """Judges the claim that the lead is more than so many points."""
    low, high = np.percentile(leads[1:], [2.5, 97.5])
    if low > by:
        return "Holds"
    if high < by:
        return "Does not hold"
    limit = f"a loss over {-low:.1f}" if by < 0 else f"a lead over {high:.1f}"
    return f"Can't be told; {limit} is ruled out"
