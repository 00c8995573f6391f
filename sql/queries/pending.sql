-- The documents whose check did not finish, and why. Those that are already escalated are among them.
select doc_id, pending_reason, run_id, decision
from audits
where pending_reason is not null
order by doc_id
