-- ig_id: IG-5
-- agent: V3
-- severity: BLOCKER
-- summary: A routine laboratory's results are labelled as a genomic report.

select doc_id, 'Genomic Report' as document_type, 'vendor_signals' as field,
    format('Genomic Report is PRIMARY, but the vendor signal {} names a routine laboratory', quoted(vendor)) as message,
    'Label routine laboratory results as Other' as suggested_fix
from (
    select doc_id, vendor_among(vendor_signals, routine_lab_vendors()) as vendor
    from documents
    where len(vendor_signals) > 0 and contains(primary_types, 'Genomic Report')
)
where vendor is not null
