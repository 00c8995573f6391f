-- ig_id: IG-2
-- agent: V3
-- severity: BLOCKER
-- summary: A requisition, fax cover, consent or authorisation is labelled as a genomic or pathology report.
-- trap: admin_as_report
-- needs: pages
-- model: the segment is a requisition, fax cover, consent or authorisation, yet {types} is
--   PRIMARY or EMBEDDED_RAW.

select doc_id, segment_index, document_type, 'presence_level' as field, start_page as page,
    format('Segment {} has {} present, but it is an administrative form, by {}',
        segment_index, document_type, form_cues) as message,
    concat('Label it ', coalesce(catch_all_type(), 'as a form'),
        ': a form that asks for or accompanies a test is not its report') as suggested_fix,
    catch_all_type() as suggested_label
from (
    select segment, arg_min(document_type, list_position(types_with_trap('admin_as_report'), document_type)) as document_type
    from entries
    where text_structure is not null and list_contains(types_with_trap('admin_as_report'), document_type)
    group by segment
)
join (
    select doc_id, segment, segment_index, start_page, form_cues
    from segments
    where form_structure >= text_form_score() and report_structure < text_label_share() * form_structure
) using (segment)
