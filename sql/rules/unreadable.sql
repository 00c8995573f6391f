-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: The record is not JSON, or a field is missing or of the wrong kind.
-- ends_audit: true

select doc_id, field,
    format('{}: {} {}', record_place(source, source_line, source_row), coalesce(field, 'the record'), problem) as message,
    'Correct the record, or classify the document again' as suggested_fix
from faults
where kind = 'unreadable'
