-- The rules that fire most, and how many of their issues were repaired.
select rule, severity, count(distinct doc_id) as documents, count(*) as issues, count(*) filter (repaired) as repaired
from issues
group by rule, severity
order by documents desc, rule
