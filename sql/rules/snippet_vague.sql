-- ig_id: IG-3
-- agent: V4
-- severity: MAJOR
-- summary: Every snippet of a present type is a lone word or a bare list of gene names.
-- reads: quotes
-- model: a present type's quotes could come from any kind of document.
-- per_type: true

select doc_id, segment_index, document_type, 'top_evidence' as field,
    format('{} is {}, but its snippets are only lone words or gene names, such as {}',
        cited_for(segment_index, document_type), presence_level, quoted(example)) as message,
    'Quote a heading or a sentence that only this type of document would have' as suggested_fix
from (
    select doc_id, entry, segment_index, document_type, presence_level
    from entries
    where has_snippet and not has_specific_snippet and presence_level in ('PRIMARY', 'EMBEDDED_RAW')
)
join (select entry, min(snippet) as example from evidence where is_vague and not is_blank group by entry) using (entry)
