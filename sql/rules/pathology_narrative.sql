-- ig_id: X2
-- agent: V3
-- severity: MAJOR
-- summary: Pathology Report is present, but the segment only tells of a diagnosis.
-- trap: pathology_narrative
-- needs: pages
-- model: {types} is PRIMARY or EMBEDDED_RAW, but a diagnosis is only retold, with no specimen, gross,
--   microscopic or diagnosis section and no sign-out.

select doc_id, segment_index, document_type, 'presence_level' as field, start_page as page,
    format('Segment {} has {} present, but page {} lacks the structure of one, such as specimen, '
        || 'gross, microscopic or diagnosis sections or a sign-out. Signs seen: {}',
        segment_index, document_type, page_range(start_page, end_page), text_cues) as message,
    format('Set {} to MENTION_ONLY if a diagnosis is only retold', document_type) as suggested_fix
from (select doc_id, segment, segment_index, start_page, end_page from segments)
join (
    select distinct segment, document_type, text_cues
    from entries
    where text_structure < text_structure_min() and list_contains(types_with_trap('pathology_narrative'), document_type)
) using (segment)
