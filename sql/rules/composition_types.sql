-- ig_id: IG-7
-- agent: V1
-- severity: BLOCKER
-- summary: A segment does not list each of the types exactly once.
-- reads: composition

select doc_id, segment_index, 'segment_composition' as field,
    format('Segment {} {}', segment_index, type_faults(missing_types, repeated_types)) as message,
    'List each of the types once, with NO_EVIDENCE for those that are absent' as suggested_fix
from segments
where missing_types <> 'none' or repeated_types <> 'none'
