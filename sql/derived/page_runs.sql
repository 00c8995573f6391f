-- Segments in page order, each with the last page that any earlier one reaches.
-- A tiled document has no gap or overlap, and an inverted segment covers nothing.
create or replace view page_runs as
select doc_id, segment_index, start_page, end_page, total_pages,
    max(end_page) over earlier as reached,
    arg_max(segment_index, end_page) over earlier as reached_by
from segments
where not is_tiled and start_page <= end_page
window earlier as (
    partition by doc_id order by start_page, segment_position rows between unbounded preceding and 1 preceding
);
