-- ig_id: IG-3
-- agent: V4
-- severity: MINOR
-- summary: A snippet is on another page of the same segment.
-- reads: composition
-- needs: pages
-- repair: repoint

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'page') as field, found_page as page,
    format('{} cites page {} for {}, which is on page {}',
        cited_for(segment_index, document_type), evidence.page, quoted(snippet), found_page) as message,
    format('Set page to {}', found_page) as suggested_fix
from evidence
where found_page <> evidence.page and found_in_segment
