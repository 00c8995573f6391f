-- ig_id: IG-8
-- agent: V2
-- severity: MAJOR
-- summary: A type with NO_EVIDENCE has a share, which may be a missed report.
-- reads: composition

select doc_id, segment_index, document_type, share_field(segment_index) as field,
    format('{} is NO_EVIDENCE, yet has a share of {}', cited_for(segment_index, document_type), share) as message,
    'Look for a report of this type; raise its presence if there is one, and otherwise set the share to 0' as suggested_fix
from entries
where presence_level = 'NO_EVIDENCE' and share > absent_share_max() and share <= 1
