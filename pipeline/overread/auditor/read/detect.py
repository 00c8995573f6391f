"""Tell an input's form from the names of its fields."""

from overread.auditor.read import classifications, flat_table, services
from overread.auditor.read.classifications import Classifications
from overread.auditor.read.flat_table import FlatTable
from overread.auditor.read.form import InputForm
from overread.auditor.read.services import ServiceReplies
from overread.core.inputs import sheets
from overread.core.inputs.files import File, find_sources
from overread.core.inputs.headings import first_headings
from overread.core.inputs.reader import Input, suffixes_of
from overread.core.inputs.schema import squeezed
from overread.errors import ConfigError
from overread.settings import Settings

SOURCES_LOOKED_AT = 20
FORMS: dict[str, InputForm] = {form.name: form for form in (Classifications(), FlatTable(), ServiceReplies())}


def detect_form(inputs: Input, settings: Settings) -> InputForm:
    """A run reads one form: that of the first source that has any. A spreadsheet may be a stray, so comes last."""
    if unknown := [pair for pair in settings.columns.items() if not flat_table.ALIASES.keys() & set(pair)]:
        raise ConfigError(f"columns: {'='.join(unknown[0])}: expected one of {', '.join(flat_table.ALIASES)}")
    table = FlatTable().schema(None, settings.columns)
    sources, _ = find_sources(inputs, table.noun, suffixes_of(table), [settings.store])
    spreadsheets = [each for each in sources if isinstance(each, File) and each.suffix in sheets.SUFFIXES]
    others = [each for each in sources if not isinstance(each, File) or each.suffix not in sheets.SUFFIXES]
    for source in (*others[:SOURCES_LOOKED_AT], *spreadsheets[:SOURCES_LOOKED_AT]):
        names = first_headings(source, table)
        fields, place = set(map(table.name_of, names)), source.path if isinstance(source, File) else "the frame"
        if classifications.MARKERS & {name.lower() for name in names}:
            return Classifications()
        if isinstance(source, File) and source.is_json and services.MARKERS & set(map(squeezed, names)):
            return ServiceReplies()
        if table.markers & fields:
            return FlatTable.with_fields(fields, place)
    if others or not spreadsheets:
        return Classifications()
    # Whatever is wrong with them, the error is about a table.
    return FlatTable.with_fields((), spreadsheets[0].path) if spreadsheets[0].size else FlatTable()
