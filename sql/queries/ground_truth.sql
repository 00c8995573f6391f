-- Each document's label with reviewers' corrections applied, and where the label comes from.
-- `checked` says how far the audit went, and `repaired` whether it changed the classification.
-- The latest review counts. A flagged document that nobody has settled has no label.
with settled as (
    select item_id as doc_id, arg_max(label, reviewed_at) as label, arg_max(segment_labels, reviewed_at) as segment_labels,
        arg_max(reviewer, reviewed_at) as reviewer, max(reviewed_at) as reviewed_at, arg_max(note, reviewed_at) as note,
        count(distinct label) > 1 as reviewers_disagree
    from reviews
    where job = 'audit' and not stale
    group by item_id
),
given as (select doc_id, list(dominant_type order by segment_position) as segment_labels from segments group by doc_id)
select doc_id,
    coalesce(settled.label, if(decision in ('ACCEPT', 'REPAIRED'), dominant_type_overall, null)) as label,
    coalesce(settled.segment_labels, if(decision in ('ACCEPT', 'REPAIRED'), given.segment_labels, null)) as segment_labels,
    case
        when settled.label = dominant_type_overall and settled.segment_labels = given.segment_labels then 'confirmed by reviewer'
        when settled.label is not null then 'corrected by reviewer'
        when decision in ('ACCEPT', 'REPAIRED') then 'classifier, passed the audit'
        else 'unsettled'
    end as origin,
    dominant_type_overall as given_label, decision, checked,
    doc_id in (select doc_id from repairs) as repaired, reviewer, reviewed_at, note, reviewers_disagree
from audits left join settled using (doc_id) left join given using (doc_id)
order by doc_id
