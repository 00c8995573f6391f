-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: Differing records share an id, and no timestamp says which is the latest.
-- ends_audit: true

select doc_id, 'doc_id' as field,
    'This id has ' || problem as message,
    'Keep one record, or give each a different timestamp' as suggested_fix
from faults
where kind = 'duplicate_id'
