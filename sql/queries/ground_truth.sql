-- Each document's label and segments with reviewers' corrections applied, and where they come from.
-- `checked` says how far the audit went, and `repaired` whether it changed the classification.
-- A flagged document that nobody has reviewed has no label, and neither has one whose reviewers disagree.
with settled as (select item_id as doc_id, * from settled_reviews where job = 'audit'),
given as (
    select doc_id, [each.dominant_type for each in listed] as segment_labels,
        [each.start_page for each in listed] as starts, [each.end_page for each in listed] as ends
    from (
        select doc_id, list_sort(list(struct_pack(segment_position, dominant_type, start_page, end_page))) as listed
        from segments
        group by doc_id
    )
),
documents as (
    select doc_id, dominant_type_overall, decision, checked,
        decision in ('ACCEPT', 'REPAIRED') and doc_id not in (select doc_id from settled) as is_passed
    from audits
)
select doc_id,
    if(is_passed, dominant_type_overall, label) as label,
    if(is_passed, given.segment_labels, settled.segment_labels) as segment_labels,
    case
        when is_passed then 'classifier, passed the audit'
        when settled.label is null then 'unsettled'
        when settled.label = dominant_type_overall and settled.segment_labels = given.segment_labels
            and settled.segment_starts is null then 'confirmed by reviewer'
        else 'corrected by reviewer'
    end as origin,
    dominant_type_overall as given_label, decision, checked,
    doc_id in (select doc_id from repairs) as repaired, reviewer, reviewed_at, note, reviewers_disagree,
    if(origin = 'unsettled', null, coalesce(settled.segment_starts, starts)) as segment_starts,
    if(origin = 'unsettled', null, coalesce(settled.segment_ends, ends)) as segment_ends
from documents left join settled using (doc_id) left join given using (doc_id)
order by doc_id
