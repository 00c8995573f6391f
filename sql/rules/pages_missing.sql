-- ig_id: IG-1
-- agent: V1
-- severity: MAJOR
-- summary: Pages were given, but a segment, or a page that it quotes, has no text in them.
-- needs: pages

select doc_id, segment_index, null as document_type, 'start_page' as field, start_page as page,
    format('Segment {} has no text on page {}{}, so its labels and quotes were not checked',
        segment_index, page_range(start_page, end_page), coalesce(' (' || no_text_because || ')', '')) as message,
    'Supply these pages under this doc_id; a scan needs OCR first' as suggested_fix
from segments
where not has_text and start_page <= end_page
union all
select doc_id, segment_index, document_type, evidence_field(evidence_position, 'page'), page,
    format('{} quotes page {}, which has no text, so the quote was not checked',
        cited_for(segment_index, document_type), page),
    'Supply this page, or correct the page number; a scan needs OCR first'
from evidence
where cites_blank_page
