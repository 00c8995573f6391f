"""The text in an image of a page, as Tesseract reads it."""

import io
import os
import subprocess
from itertools import groupby
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from overread.auditor.read.page_limits import DPI
from overread.errors import ConfigError

LEAST_CONFIDENCE = 60  # of 100, over a page's characters
MOST_STRAY_INK_SHARE = 0.0005  # of the page's area; about one handwritten word
_DARK = 176  # of 255
_SPECK_PIXELS = 4

_FINDING_LAYOUT, _ALSO_TURNING = "3", "1"  # Tesseract's page segmentation modes


class _Word(NamedTuple):
    line: tuple[str, ...]
    box: tuple[int, int, int, int]
    confidence: float
    text: str


def ensure_installed(language: str) -> None:
    try:
        listed = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        raise ConfigError(
            "--ocr needs the program tesseract, which is missing or does not start: "
            "apt-get install tesseract-ocr, or brew install tesseract"
        ) from error
    for name in language.split("+"):
        if name not in listed.stdout.splitlines():
            package = f"tesseract-ocr-{name.lower().replace('_', '-').replace('/', '-')}"
            raise ConfigError(f"ocr_language: Tesseract has no language {name}: apt-get install {package}")


def read(image: Image.Image, language: str) -> dict[str, Any]:
    """`image_share` is 1 if the page has marks that are not in its text, so that handwriting never passes for blank."""
    words = _words(image, language, _FINDING_LAYOUT)
    if words and not _is_confident(words):
        words = _words(image, language, _ALSO_TURNING)  # slower, and most pages are upright
    if not _is_confident(words):
        words = []
    lines = (" ".join(word.text for word in line) for _, line in groupby(words, lambda word: word.line))
    return {"text": "\n".join(lines), "image_share": float(_stray_ink_share(image, words) > MOST_STRAY_INK_SHARE)}


def _words(image: Image.Image, language: str, mode: str) -> list[_Word]:
    content = io.BytesIO()
    image.save(content, "PPM")
    options = ["-l", language, "--psm", mode, "--dpi", str(DPI), "-c", "tessedit_create_tsv=1"]
    table = subprocess.run(
        ["tesseract", "stdin", "stdout", *options],
        input=content.getvalue(),
        capture_output=True,
        check=True,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # its own threads only slow it when each core has a page
    )
    _, _page, *rows = table.stdout.decode().rstrip("\n").split("\n")  # raises if it never got as far as the page
    words = []
    for row in rows:
        _, _, *line, _, left, top, width, height, confidence, text = row.split("\t")
        box = int(left), int(top), int(left) + int(width), int(top) + int(height)
        if text.strip():
            words.append(_Word(tuple(line), box, float(confidence), text.strip()))
    return words


def _is_confident(words: list[_Word]) -> bool:
    return sum((word.confidence - LEAST_CONFIDENCE) * len(word.text) for word in words) > 0


def _stray_ink_share(image: Image.Image, words: list[_Word]) -> float:
    rest = image.copy()
    draw = ImageDraw.Draw(rest)
    for word in words:
        if word.confidence >= LEAST_CONFIDENCE:
            draw.rectangle(word.box, fill=255)
    levels = rest.reduce(_SPECK_PIXELS).histogram()
    return sum(levels[:_DARK]) / sum(levels)
