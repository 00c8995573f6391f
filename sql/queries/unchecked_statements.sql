-- The statements that have no verdict, and why.
select statement_id, status, coalesce(pending_reason, reason) as reason, source, source_line, source_row
from verdicts
where status != 'done'
order by status desc, source, source_row, source_line
