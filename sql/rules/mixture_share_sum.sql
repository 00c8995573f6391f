-- ig_id: IG-8
-- agent: V2
-- severity: MAJOR
-- summary: The mixture's shares do not sum to 1.
-- reads: composition
-- repair: rescale

select doc_id, 'overall_share' as field,
    format('Mixture shares sum to {:.3f} instead of 1.0', share_total) as message,
    rescaling(share_total) as suggested_fix
from documents
where misses_one(share_total)
