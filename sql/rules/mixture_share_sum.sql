-- ig_id: IG-8
-- agent: V2
-- severity: MAJOR
-- summary: The mixture's shares do not sum to 1.
-- repair: rescale

select doc_id, 'overall_share' as field, doc as repair_row,
    format('Mixture shares sum to {:.3f} instead of 1.0', share_total) as message,
    rescaling(share_total) as suggested_fix
from documents
where misses_one(share_total)
