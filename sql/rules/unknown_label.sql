-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: A type or presence level is outside the vocabulary.
-- ends_audit: true

select doc_id, field, if(field like '%presence_level', null, label) as document_type,
    format('{}: {} {} {}', record_place(source, source_line, source_row), field, quoted(label), problem) as message,
    if(field like '%presence_level', 'Use one of the listed levels',
        format('Declare it in overread.toml as [types.{}], or add it to the aliases of a type. '
            || 'Declaring any type replaces the shipped ones', to_json(label)::varchar)) as suggested_fix
from faults
where kind = 'unknown_label'
