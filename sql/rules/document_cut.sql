-- ig_id: IG-6
-- agent: V2
-- severity: MINOR
-- summary: A boundary cuts through one document, whose page numbers or words run on across it.
-- needs: pages
-- unless: boundary_misplaced
-- model: the segment only continues the document in the segment before it.

select doc_id, segment_index, document_type, 'start_page' as field, page,
    format('Segment {} starts on page {}, {}', segment_index, page, any_value(seen order by seen)) as message,
    format('Merge segment {} into the one before it, or move the boundary to where that document ends',
        segment_index) as suggested_fix
from (
    select doc_id, segment_index, dominant_type as document_type, start_page as page,
        format('whose own page number counts on from page {}', start_page - 1) as seen
    from segments
    where continues_previous
    union all
    select doc_id, segment_index, label, first_page,
        format('which reads as more of the {} before it, by words such as {}', document_type, words)
    from type_runs
    where kind = 'appendix'
)
group by doc_id, segment_index, document_type, page
