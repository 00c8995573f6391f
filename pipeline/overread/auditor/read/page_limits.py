"""How many pages a document may have, and how large an image of one is made."""

MOST_PAGES = 100_000
DPI = 300
MOST_PIXELS = 20_000_000  # an A3 sheet at that resolution fits
MOST_SIDE_PIXELS = 10_000


def bounded_scale(width: float, height: float, wanted: float) -> float:
    return float(min(wanted, (MOST_PIXELS / (width * height)) ** 0.5, MOST_SIDE_PIXELS / max(width, height)))
