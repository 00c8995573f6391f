-- ig_id: IG-6
-- agent: V2
-- severity: MAJOR
-- summary: A page is in no segment.
-- unless: inverted_range, page_bounds

select doc_id, 'segments' as field, min(first) as page,
    'No segment covers page ' || string_agg(page_range(first, last), ', ' order by first) as message,
    'Extend a neighbouring segment, or add one' as suggested_fix
from (
    select doc_id, coalesce(reached, 0) + 1 as first, start_page - 1 as last from page_runs
    union all
    select doc_id, max(end_page) + 1, max(total_pages) from segments where not is_tiled group by doc_id
)
where first <= last
group by doc_id
