-- ig_id: IG-7
-- agent: V1
-- severity: BLOCKER
-- summary: The mixture does not list each of the types exactly once.
-- reads: composition

select doc_id, 'document_mixture' as field,
    'The mixture ' || type_faults(missing_types, repeated_types) as message,
    'List each of the types once, with NO_EVIDENCE for those that are absent' as suggested_fix
from documents
where missing_types <> 'none' or repeated_types <> 'none'
