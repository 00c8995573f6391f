-- ig_id: IG-3
-- agent: V4
-- severity: MINOR
-- summary: A snippet has too many words.
-- reads: quotes

select doc_id, segment_index, document_type, evidence_field(evidence_position, 'snippet') as field, page,
    format('{} has a snippet of {} words, over the limit of {}', cited_for(segment_index, document_type),
        len(regexp_extract_all(snippet, '[^\s\pZ]+')), snippet_words_max()) as message,
    'Quote only the words that show the type' as suggested_fix
from evidence
where is_too_long
