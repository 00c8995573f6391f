"""Synthetic PDFs and faxes, and a record of how they were read."""

import os
import shutil
from pathlib import Path

import pytest
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from overread.core.inputs.processes import Processes
from tests.auditor.test_unread_pages import pdf
from tests.builders import NOTE, TEXT, document, segment, write_lines

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")


def notes(*names, pages=1):
    return write_lines(Path("in.jsonl"), [document(segment(NOTE, 1, pages), doc_id=name) for name in names])


def write_pdf(name, text=TEXT[NOTE], is_scan=False):
    Path("pages").mkdir(exist_ok=True)
    Path(f"pages/{name}.pdf").write_bytes(pdf([(text, is_scan)]))


def sheet(text=TEXT[NOTE]):
    """A letter page at 204 dots to the inch."""
    image = Image.new("L", (1728, 2244), 255)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 36)
    ImageDraw.Draw(image).multiline_text((100, 200), text, font=font, spacing=30)
    return image


def write_scan(name, *sheets):
    """A PDF of images, or a TIFF as a fax machine makes it."""
    Path("pages").mkdir(exist_ok=True)
    sheets, options = sheets or [sheet()], {"resolution": 204}
    if not name.endswith(".pdf"):
        sheets = [each.resize((1728, 1078)).convert("1", dither=Image.Dither.NONE) for each in sheets]
        options = {"dpi": (204, 98), "compression": "group3"}
    sheets[0].save(f"pages/{name}", save_all=True, append_images=sheets[1:], **options)


def fake_tesseract(monkeypatch, script):
    """One that has English and Spanish, and runs this shell script on each page."""
    program = Path("bin/tesseract").absolute()
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\n[ "$1" = --list-langs ] && echo eng && echo spa && exit\n{script}\n')
    program.chmod(0o700)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


def printing(text):
    """A script that gives this text as Tesseract would, a line to a word."""
    rows = [f"5\t1\t1\t1\t{n}\t1\t0\t0\t9\t9\t95\t{line}" for n, line in enumerate(text.splitlines())]
    return "\n".join(["cat >/dev/null; cat <<'END'", "headings", "page", *rows, "END"])


def watch_reading(monkeypatch):
    """A list that gains `text NAME` for each file that is opened for its text, and `ocr NAME` for each page."""
    seen, call = [], Processes.call

    def watched(self, seconds, function, *arguments):
        if function.__name__ == "recognise":
            seen.append(f"ocr {Path(arguments[1]).stem}")
        else:
            seen.extend(f"text {Path(path).stem}" for _, path in arguments[0])
        return call(self, seconds, function, *arguments)

    monkeypatch.setattr(Processes, "call", watched)
    return seen


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
