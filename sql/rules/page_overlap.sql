-- ig_id: IG-6
-- agent: V2
-- severity: BLOCKER
-- summary: A segment starts inside an earlier one.

select doc_id, segment_index, 'start_page' as field, start_page as page,
    format('Segment {} starts on page {}, but segment {} runs to page {}',
        segment_index, start_page, reached_by, reached) as message,
    format('Give page {} to one segment only', page_range(start_page, least(end_page, reached))) as suggested_fix
from page_runs
where start_page <= reached
