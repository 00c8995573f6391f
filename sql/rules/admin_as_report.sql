-- ig_id: IG-2
-- agent: V3
-- severity: BLOCKER
-- summary: A requisition, fax cover, consent or authorisation is labelled as a genomic or pathology report.
-- needs: pages
-- model: the segment is a requisition, fax cover, consent or authorisation, yet Genomic Report or Pathology Report is
--   PRIMARY or EMBEDDED_RAW.

select doc_id, segment_index, 'presence_level' as field, start_page as page,
    if(contains(present_types, 'Genomic Report'), 'Genomic Report', 'Pathology Report') as document_type,
    format('Segment {} has {} present, but it is an administrative form, by {}',
        segment_index, document_type, form_cues) as message,
    'Label it Other: a form that asks for or accompanies a test is not its report' as suggested_fix,
    'Other' as suggested_label
from segments
where form_structure >= text_form_score() and report_structure < text_label_share() * form_structure
    and (contains(present_types, 'Genomic Report') or contains(present_types, 'Pathology Report'))
