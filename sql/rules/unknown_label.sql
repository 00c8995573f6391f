-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: A type or presence level is outside the vocabulary.
-- ends_audit: true

select doc_id, field,
    format('{}: {} {} {}', record_place(source, source_line, source_row), field, quoted(label), problem) as message,
    'Use one of the listed labels' as suggested_fix
from faults
where kind = 'unknown_label'
