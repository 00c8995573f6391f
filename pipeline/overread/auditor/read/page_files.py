"""A PDF or a text file as the bundle of the document that it is named after."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from overread.core.inputs.files import File
from overread.core.inputs.json_split import MOST_RECORD_BYTES
from overread.errors import ConfigError, InputError

MOST_PAGES = 100_000
MOST_PDF_BYTES = 2 << 30
MOST_STAMP_CHARACTERS = 400  # a page with more text than this is no bare scan, so its images are not measured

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
    return _bundle(file, [{"text": text} for text in (pages if pages[-1].strip() else pages[:-1])])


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
                pdf.init_forms()
                pages = [_pdf_page(pdf, page) for page in pdf]
        except pypdfium2.PdfiumError as error:
            return _bundle(
                file, [], "the PDF is encrypted" if "password" in str(error).lower() else "the PDF is damaged"
            )
    return _bundle(file, pages)


def _pdf_page(pdf: Any, page: Any) -> dict[str, Any]:
    with closing(page), closing(page.get_textpage()) as layer:
        # U+FFFE marks a hyphen at a line's end.
        text = "\n".join([layer.get_text_range(), *_filled_fields(pdf, page)])
        text = text.replace("\r\n", "\n").replace("\ufffe", "-\n")
        return {"text": text, "image_share": _image_share(page) if len(text) <= MOST_STAMP_CHARACTERS else None}


def _image_share(page: Any) -> float:
    """How much of the page is covered by images."""
    from pypdfium2 import raw

    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return float(min(covered / max(page.get_width() * page.get_height(), 1), 1))


def _filled_fields(pdf: Any, page: Any) -> Iterator[str]:
    """What was typed or ticked in the page's form fields, which is not part of its text."""
    from pypdfium2 import raw

    def read(getter: Any, field: Any) -> str:
        buffer = ctypes.create_string_buffer(getter(pdf.formenv, field, None, 0))
        getter(pdf.formenv, field, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), len(buffer))
        return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")

    for number in range(raw.FPDFPage_GetAnnotCount(page) if pdf.formenv else 0):
        field = raw.FPDFPage_GetAnnot(page, number)
        kind = raw.FPDFAnnot_GetFormFieldType(pdf.formenv, field)
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            is_ticked = raw.FPDFAnnot_IsChecked(pdf.formenv, field)
            value = f"☒ {read(raw.FPDFAnnot_GetFormFieldValue, field)}" if is_ticked else ""
        else:
            value = read(raw.FPDFAnnot_GetFormFieldValue, field)
        name = read(raw.FPDFAnnot_GetFormFieldAlternateName, field) or read(raw.FPDFAnnot_GetFormFieldName, field)
        raw.FPDFPage_CloseAnnot(field)
        if value.strip():
            yield f"{name}: {value}"


def _bundle(file: File, pages: list[dict[str, Any]], unread_because: str | None = None) -> dict[str, Any]:
    numbered = [{"page_num": number, **page} for number, page in enumerate(pages, 1)]
    return {"doc_id": file.stem, "total_pages": len(pages) or None, "pages": numbered, "unread_because": unread_because}
