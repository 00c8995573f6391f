-- ig_id: IG-6
-- agent: V1
-- severity: MAJOR
-- summary: segment_page_count does not match the page range.
-- reads: composition
-- repair: recount

select doc_id, segment_index, 'segment_page_count' as field,
    format('Segment {} has segment_page_count {}, but pages {}-{} make {}',
        segment_index, segment_page_count, start_page, end_page, page_span) as message,
    format('Set segment_page_count to {}', page_span) as suggested_fix
from segments
where segment_page_count <> page_span and start_page <= end_page
