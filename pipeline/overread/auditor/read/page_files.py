"""A file as the bundle of the document that it is named after."""

from typing import Any

from overread.auditor.read.page_limits import MOST_PAGES as MOST_PAGES
from overread.core.inputs.files import File
from overread.core.inputs.json_split import read_as_one_record


def text_bundle(file: File) -> dict[str, Any]:
    """A form feed ends each page, as pdftotext writes them."""
    content = read_as_one_record(file)
    try:
        pages = content.decode("utf-8-sig").split("\f", MOST_PAGES + 1)
    except UnicodeDecodeError:
        return bundle(file, [], "the file is not UTF-8 text")
    return bundle(file, [{"text": text} for text in (pages if pages[-1].strip() else pages[:-1])])


def bundle(file: File, pages: list[dict[str, Any]], unread_because: str | None = None) -> dict[str, Any]:
    numbered = [{"page_num": number, **page} for number, page in enumerate(pages, 1)]
    return {"doc_id": file.stem, "total_pages": len(pages) or None, "pages": numbered, "unread_because": unread_because}
