-- The documents whose check did not finish, and why.
select doc_id, pending_reason, run_id
from audits
where decision = 'PENDING'
order by doc_id
