-- ig_id: IG-8
-- agent: V2
-- severity: MAJOR
-- summary: A segment's shares do not sum to 1.
-- reads: composition
-- repair: rescale

select doc_id, segment_index, 'segment_share' as field,
    format('Segment {} shares sum to {:.3f} instead of 1.0', segment_index, share_total) as message,
    rescaling(share_total) as suggested_fix
from segments
where misses_one(share_total)
