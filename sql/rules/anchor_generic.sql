-- ig_id: IG-3
-- agent: V4
-- severity: MINOR
-- summary: An evidence item has no anchor, or one that any document would have.
-- reads: composition

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'anchors_found') as field, page,
    format('{} has evidence with {}', cited_for(segment_index, document_type),
        if(anchor_count = 0, 'no anchor', 'a generic anchor among ' || quoted(anchors_found::varchar))) as message,
    'Name the heading or term that marks this type of document' as suggested_fix
from evidence
where anchor_count = 0 or has_generic_anchor
