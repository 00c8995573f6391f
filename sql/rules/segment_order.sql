-- ig_id: IG-6
-- agent: V2
-- severity: MINOR
-- summary: A segment starts before the one listed ahead of it.
-- reads: composition
-- repair: sort

select doc_id, segment_index, 'start_page' as field,
    format('Segment {} starts on page {}, but is listed after one that starts on page {}',
        segment_index, start_page, previous_start) as message,
    'Sort the segments by start_page' as suggested_fix
from (
    select doc_id, segment_index, start_page,
        lag(start_page) over (partition by doc_id order by segment_position) as previous_start
    from segments
    where not is_tiled
)
where start_page < previous_start
