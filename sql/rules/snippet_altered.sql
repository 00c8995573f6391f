-- ig_id: IG-3
-- agent: V4
-- severity: MAJOR
-- summary: A snippet is there, but with a word, number or sign changed, or without its negation.
-- reads: quotes
-- needs: pages

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'snippet') as field, found_page as page,
    format('{} misquotes page {}, with {}: {}',
        cited_for(segment_index, document_type), found_page, change, quoted(snippet)) as message,
    'Quote the page as it stands, and check that the label still holds' as suggested_fix
from evidence
where grade = 'altered'
