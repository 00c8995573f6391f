-- ig_id: IG-6
-- agent: V2
-- severity: BLOCKER
-- summary: A segment starts after it ends.

select doc_id, segment_index, 'start_page' as field,
    format('Segment {} starts on page {} but ends on page {}', segment_index, start_page, end_page) as message,
    'Correct the range so that start_page is at most end_page' as suggested_fix
from segments
where start_page > end_page
