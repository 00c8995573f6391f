"""Small statistics that summaries share."""

from math import sqrt

Z_95 = 1.959964


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """A 95% interval for a rate, which stays honest near 0 and with few trials."""
    if not trials:
        return 0.0, 1.0
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    spread = Z_95 * sqrt(hits * (trials - hits) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)
