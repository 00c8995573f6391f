-- ig_id: IG-1
-- agent: V1
-- severity: MAJOR
-- summary: Pages were given, but a segment has no text in them.
-- needs: pages

select doc_id, segment_index, 'start_page' as field, start_page as page,
    format('Segment {} has no text on page {}, so its labels and quotes were not checked',
        segment_index, page_range(start_page, end_page)) as message,
    'Supply these pages under this doc_id; a scan needs OCR first' as suggested_fix
from segments
where not has_text and start_page <= end_page
