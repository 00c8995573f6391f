-- ig_id: IG-9
-- agent: V2
-- severity: BLOCKER
-- summary: A type's presence in the mixture is not its strongest over the segments.
-- reads: composition
-- unless: composition_types, mixture_types, value_range, inverted_range

select doc_id, document_type, 'presence_level' as field,
    format('{} is {} in the mixture, but its strongest presence in a segment is {}',
        document_type, presence_level, strongest_presence) as message,
    format('Set it to {} in the mixture, or correct the segments', strongest_presence) as suggested_fix
from mixture
where presence_level <> strongest_presence and has_segments
