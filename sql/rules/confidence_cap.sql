-- ig_id: IG-3
-- agent: V4
-- severity: MAJOR
-- summary: An absent or merely mentioned type has too much confidence.
-- reads: composition
-- repair: clamp

select doc_id, segment_index, document_type, 'confidence' as field,
    format('{} is {} with confidence {}, but the cap is {}',
        cited_for(segment_index, document_type), presence_level, confidence, cap) as message,
    format('Set confidence to {}, or raise the presence', cap) as suggested_fix
from (
    select doc_id, segment_index, document_type, presence_level, confidence,
        if(presence_level = 'NO_EVIDENCE', 0, mention_confidence_max()) as cap
    from entries
    where (presence_level = 'NO_EVIDENCE' and confidence <> 0)
        or (presence_level = 'MENTION_ONLY' and confidence > mention_confidence_max() and not isnan(confidence))
)
