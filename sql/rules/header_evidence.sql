-- ig_id: IG-2
-- agent: V3
-- severity: MINOR
-- summary: A snippet is a page header or footer.
-- reads: quotes

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'snippet') as field, page,
    format('{} quotes a header or footer on page {}: {}',
        cited_for(segment_index, document_type), page, quoted(snippet)) as message,
    'Quote the body of the document' as suggested_fix
from evidence
where is_header
