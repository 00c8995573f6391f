-- ig_id: IG-3
-- agent: V4
-- severity: MINOR
-- summary: An anchor is not on the cited page.
-- reads: composition
-- needs: pages

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'anchors_found') as field, page,
    format('{} names {} as an anchor, which is not on page {}',
        cited_for(segment_index, document_type), quoted(missing_anchors), page) as message,
    'Name only headings and terms that the cited page has' as suggested_fix
from evidence
where missing_anchors is not null
