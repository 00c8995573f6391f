"""A PDF or a text file as the bundle of the document that it is named after."""

import threading
from contextlib import closing
from typing import Any

from overread.errors import ConfigError, InputError
from overread.inputs.files import File
from overread.inputs.json_split import MOST_RECORD_BYTES

MOST_PAGES = 100_000
MOST_PDF_BYTES = 2 << 30

_PDFIUM = threading.Lock()  # it is not thread-safe


def text_bundle(file: File) -> dict[str, Any]:
    """A form feed ends each page, as pdftotext writes them."""
    with file.open() as stream:
        content = stream.read(min(file.size, MOST_RECORD_BYTES) + 1 if not file.zipped else MOST_RECORD_BYTES + 1)
    if len(content) > MOST_RECORD_BYTES:
        raise InputError(f"{file.path}: is over the limit of {MOST_RECORD_BYTES >> 20} MB")
    try:
        pages = content.decode("utf-8-sig").split("\f", MOST_PAGES + 1)
    except UnicodeDecodeError:
        return _bundle(file, [], "the file is not UTF-8 text")
    return _bundle(file, pages if pages[-1].strip() else pages[:-1], "the file is blank there")


def pdf_bundle(file: File) -> dict[str, Any]:
    try:
        import pypdfium2
    except ImportError as error:
        raise ConfigError(
            f'{file.path}: reading PDFs needs the pdf extra: in the project\'s folder, pip install ".[pdf]"'
        ) from error
    if file.size > MOST_PDF_BYTES:
        raise InputError(f"{file.path}: is over the limit of {MOST_PDF_BYTES >> 30} GB")
    with file.open() as stream, _PDFIUM:
        try:
            with closing(pypdfium2.PdfDocument(stream.read())) as pdf:
                if len(pdf) > MOST_PAGES:
                    return _bundle(file, [], f"the PDF is over the limit of {MOST_PAGES:,} pages")
                pages = [_text(page) for page in pdf]
        except pypdfium2.PdfiumError as error:
            return _bundle(
                file, [], "the PDF is encrypted" if "password" in str(error).lower() else "the PDF is damaged"
            )
    return _bundle(file, pages, "the PDF has no text there, as a scan has none")


def _text(page: Any) -> str:
    with closing(page), closing(page.get_textpage()) as text:
        # U+FFFE marks a hyphen at a line's end.
        return str(text.get_text_range()).replace("\r\n", "\n").replace("\ufffe", "-\n")


def _bundle(file: File, pages: list[str], unread_because: str) -> dict[str, Any]:
    numbered = [{"page_num": number, "text": text} for number, text in enumerate(pages, 1)]
    return {"doc_id": file.stem, "pages": numbered, "unread_because": unread_because}
