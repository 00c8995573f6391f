-- ig_id: IG-6
-- agent: V2
-- severity: MINOR
-- summary: embedded_types differs from the segment's EMBEDDED_RAW types.
-- reads: composition
-- repair: rebuild

select doc_id, segment_index, 'embedded_types' as field,
    format('Segment {} lists as embedded: {}; its EMBEDDED_RAW types are: {}',
        segment_index, listed_embedded_types, embedded_raw_types) as message,
    'Set embedded_types to: ' || embedded_raw_types as suggested_fix
from segments
where listed_embedded_types <> embedded_raw_types
