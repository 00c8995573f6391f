-- The documents that a person must look at, worst first.
select doc_id, score, dominant_type_overall as label, string_agg(distinct rule, ', ' order by rule) as rules
from audits join issues using (doc_id)
where decision = 'ESCALATE' and severity <> 'MINOR'
group by doc_id, score, label, blockers, majors
order by score, blockers desc, majors desc, doc_id
