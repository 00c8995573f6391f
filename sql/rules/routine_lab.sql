-- ig_id: IG-5
-- agent: V3
-- severity: BLOCKER
-- summary: A routine laboratory's results are labelled as a genomic report.
-- trap: routine_lab
-- reads: composition

select doc_id, document_type, 'vendor_signals' as field,
    format('{} is PRIMARY, but the vendor signal {} names a routine laboratory', document_type, quoted(vendor)) as message,
    'Label routine laboratory results as ' || coalesce(catch_all_type(), 'another type') as suggested_fix
from (
    select doc_id, document_type, vendor_among(vendor_signals, routine_lab_vendors()) as vendor
    from (select doc_id, vendor_signals from documents where len(vendor_signals) > 0)
    join (
        select distinct doc_id, document_type
        from entries
        where segment_index is null and presence_level = 'PRIMARY'
            and list_contains(types_with_trap('routine_lab'), document_type)
    ) using (doc_id)
)
where vendor is not null
