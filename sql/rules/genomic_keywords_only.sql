-- ig_id: X1
-- agent: V3
-- severity: MAJOR
-- summary: Genomic Report is present, but the segment has no laboratory report's structure.
-- trap: genomic_keywords_only
-- needs: pages
-- model: {types} is PRIMARY or EMBEDDED_RAW, but genes are only talked about, with no accession number,
--   method, variant table or sign-out.

select doc_id, segment_index, document_type, 'presence_level' as field, start_page as page,
    format('Segment {} has {} present, but page {} lacks the structure of one, such as an accession '
        || 'number, method, variant table or sign-out. Signs seen: {}',
        segment_index, document_type, page_range(start_page, end_page), text_cues) as message,
    format('Set {} to MENTION_ONLY if genes are only talked about', document_type) as suggested_fix
from (select doc_id, segment, segment_index, start_page, end_page from segments)
join (
    select distinct segment, document_type, text_cues
    from entries
    where text_structure < text_structure_min() and list_contains(types_with_trap('genomic_keywords_only'), document_type)
) using (segment)
