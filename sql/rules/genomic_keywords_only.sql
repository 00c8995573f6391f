-- ig_id: X1
-- agent: V3
-- severity: MAJOR
-- summary: Genomic Report is present, but the segment has no laboratory report's structure.
-- needs: pages
-- model: Genomic Report is PRIMARY or EMBEDDED_RAW, but genes are only talked about, with no accession number,
--   method, variant table or sign-out.

select doc_id, segment_index, 'Genomic Report' as document_type, 'presence_level' as field, start_page as page,
    format('Segment {} has Genomic Report present, but page {} lacks the structure of one, such as an accession '
        || 'number, method, variant table or sign-out. Signs seen: {}',
        segment_index, page_range(start_page, end_page), genomic_cues) as message,
    'Set Genomic Report to MENTION_ONLY if genes are only talked about' as suggested_fix
from segments
where genomic_structure < text_structure_min() and contains(present_types, 'Genomic Report')
