-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: A start, end or evidence page is below 1 or above total_pages.

select doc_id, segment_index, document_type, field, page,
    format('{} {} is {}, {}', concat_ws(' ', listing(segment_index), document_type), field, page,
        if(page < 1, 'but pages start at 1', format('but the last page is {}', total_pages))) as message,
    concat('Use a page from 1', ' to ' || total_pages) as suggested_fix
from (
    select doc_id, segment_index, null as document_type, 'start_page' as field, start_page as page, total_pages
    from segments where start_page < 1 or start_page > total_pages
    union all
    select doc_id, segment_index, null, 'end_page', end_page, total_pages
    from segments where end_page < 1 or end_page > total_pages
    union all
    select doc_id, segment_index, document_type, evidence_field(evidence_position, 'page'), page, total_pages
    from evidence where page < 1 or page > total_pages
)
