-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: A confidence or share is outside 0 to 1.

select doc_id, segment_index, document_type, field,
    format('{} {} is {}, outside 0 to 1', cited_for(segment_index, document_type), field, value) as message,
    'Give a fraction from 0 to 1' as suggested_fix
from (
    select doc_id, segment_index, document_type,
        unnest(['confidence', share_field(segment_index)]) as field, unnest([confidence, share]) as value
    from entries
    where confidence not between 0 and 1 or share not between 0 and 1
)
where value not between 0 and 1
