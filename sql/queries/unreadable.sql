-- The records that could not be audited, with file, line and field.
select doc_id, rule, message
from issues
where rule in ('unreadable', 'unknown_label', 'duplicate_id')
order by message
