-- ig_id: IG-10
-- agent: V2
-- severity: MAJOR
-- summary: A type's overall share is far from the page-weighted mean of its segment shares.
-- reads: composition
-- unless: composition_types, mixture_types, value_range, inverted_range
-- repair: recompute

select doc_id, document_type, 'overall_share' as field,
    format('{} has an overall share of {:.3f}, but its segment shares, weighted by pages, give {:.3f}',
        document_type, overall_share, weighted_share) as message,
    format('Set overall_share to {:.3f}', weighted_share) as suggested_fix
from mixture
where share_gap > overall_share_tolerance() and not isnan(share_gap) and has_segments
