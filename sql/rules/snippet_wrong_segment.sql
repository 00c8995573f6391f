-- ig_id: IG-3
-- agent: V4
-- severity: MAJOR
-- summary: A snippet is in another segment.
-- reads: quotes
-- needs: pages

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'page') as field, found_page as page,
    format('{} cites page {} for {}, which is on page {}, in another segment',
        cited_for(segment_index, document_type), evidence.page, quoted(snippet), found_page) as message,
    'Quote the segment itself, or move its boundary' as suggested_fix
from evidence
where not found_in_segment
