-- ig_id: IG-6
-- agent: V2
-- severity: MINOR
-- summary: A boundary cuts through one document, whose page numbers run on across it.
-- needs: pages
-- unless: boundary_misplaced
-- model: the segment only continues the document in the segment before it.

select doc_id, segment_index, dominant_type as document_type, 'start_page' as field, start_page as page,
    format('Segment {} starts on page {}, whose own page number counts on from page {}',
        segment_index, start_page, start_page - 1) as message,
    format('Merge segment {} into the one before it, or move the boundary to where the numbering ends',
        segment_index) as suggested_fix
from segments
where continues_previous
