-- ig_id: IG-3
-- agent: V4
-- severity: MINOR
-- summary: An embedded type that is nowhere PRIMARY has too much confidence.
-- reads: composition
-- repair: clamp

select doc_id, segment_index, document_type, 'confidence' as field,
    format('{} is EMBEDDED_RAW, and nowhere PRIMARY, with confidence {}, but the cap is {}',
        cited_for(segment_index, document_type), confidence, embedded_confidence_max()) as message,
    format('Set confidence to {}', embedded_confidence_max()) as suggested_fix
from entries
where presence_level = 'EMBEDDED_RAW' and confidence > embedded_confidence_max() and not isnan(confidence)
    and not type_is_primary
