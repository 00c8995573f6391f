-- ig_id: IG-1
-- agent: V1
-- severity: MAJOR
-- summary: Pages were given, but some are absent, scanned, garbled or empty, so they could not be checked.
-- needs: pages

select doc_id, segment_index, null as document_type, 'start_page' as field, unread_page as page,
    format('Segment {} could not be checked in full: {}{}',
        segment_index, unread_because, coalesce(' (' || no_text_because || ')', '')) as message,
    'Supply the text of these pages under this doc_id; for a scan or a garbage text layer, give --ocr' as suggested_fix
from segments
where unread_page is not null
union all
select doc_id, null, null, 'total_pages', last_page + 1,
    format('The classification counts {} pages, but page {} is absent from the pages given',
        total_pages, page_range(last_page + 1, total_pages)),
    'Supply these pages under this doc_id, or correct total_pages'
from (
    select doc_id, total_pages, greatest(last_page_given, covered) as last_page
    from (select doc_id, total_pages, last_page_given from documents where total_pages > last_page_given)
    join (select doc_id, max(end_page) as covered from segments group by doc_id) using (doc_id)
)
where total_pages > last_page
union all
select doc_id, segment_index, document_type, evidence_field(evidence_position, 'page'), page,
    format('{} quotes page {}, which has no text, so the quote was not checked',
        cited_for(segment_index, document_type), page),
    'Supply this page, or correct the page number; for a scan, give --ocr'
from evidence
where cites_blank_page
