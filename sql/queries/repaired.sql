-- Every repair, with its old and new value.
select doc_id, rule, place, old_value, new_value
from repairs
order by doc_id, place
