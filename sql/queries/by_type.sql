-- The escalation rate for each overall label.
select dominant_type_overall as label, count(*) as documents, count(*) filter (decision = 'ESCALATE') as escalated,
    round(100 * escalated / documents, 1) as percent
from audits
group by label
order by percent desc
