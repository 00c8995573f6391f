-- ig_id: IG-3
-- agent: V4
-- severity: BLOCKER
-- summary: A snippet is nowhere in the document.
-- reads: quotes
-- needs: pages

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'snippet') as field, page,
    format('{} quotes {} from page {}, but no page of the document has it',
        cited_for(segment_index, document_type), quoted(snippet), page) as message,
    'Quote words that the page has, or classify the document again' as suggested_fix
from evidence
where grade = 'not_found'
