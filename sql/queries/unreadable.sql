-- The records that could not be audited, with file, line and field.
select doc_id, rule, message
from issues
where ends_audit(rule)
order by message
