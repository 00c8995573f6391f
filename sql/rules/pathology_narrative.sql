-- ig_id: X2
-- agent: V3
-- severity: MAJOR
-- summary: Pathology Report is present, but the segment only tells of a diagnosis.
-- needs: pages
-- model: Pathology Report is PRIMARY or EMBEDDED_RAW, but a diagnosis is only retold, with no specimen, gross,
--   microscopic or diagnosis section and no sign-out.

select doc_id, segment_index, 'Pathology Report' as document_type, 'presence_level' as field, start_page as page,
    format('Segment {} has Pathology Report present, but page {} lacks the structure of one, such as specimen, '
        || 'gross, microscopic or diagnosis sections or a sign-out. Signs seen: {}',
        segment_index, page_range(start_page, end_page), pathology_cues) as message,
    'Set Pathology Report to MENTION_ONLY if a diagnosis is only retold' as suggested_fix
from segments
where pathology_structure < text_structure_min() and contains(present_types, 'Pathology Report')
