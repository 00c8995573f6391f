-- ig_id: IG-6
-- agent: V2
-- severity: MAJOR
-- summary: A segment's dominant_type is not present in its composition.
-- reads: composition

select doc_id, segment_index, dominant_type as document_type, 'dominant_type' as field,
    format('Segment {} is labelled {}, but the types present in it are: {}',
        segment_index, dominant_type, present_types) as message,
    format('Choose a present type, or raise the presence of {}', dominant_type) as suggested_fix
from segments
where not dominant_is_present
