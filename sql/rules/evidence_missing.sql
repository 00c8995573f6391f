-- ig_id: IG-5
-- agent: V1
-- severity: BLOCKER
-- summary: An entry above NO_EVIDENCE has no snippet.
-- reads: composition

select doc_id, segment_index, document_type, 'top_evidence' as field,
    format('{} is {} with no snippet', cited_for(segment_index, document_type), presence_level) as message,
    'Quote the text that shows this type, or set it to NO_EVIDENCE' as suggested_fix
from entries
where not has_snippet and presence_level <> 'NO_EVIDENCE'
