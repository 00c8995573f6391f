-- ig_id: X3
-- agent: V3
-- severity: MAJOR
-- summary: Pathology outranks or equals the genomic report that it may be part of.
-- types: Genomic Report, Pathology Report
-- reads: composition
-- model: a genomic laboratory's report with a pathology section inside has Pathology Report as PRIMARY or dominant.

select doc_id, segment_index, 'Pathology Report' as document_type, field,
    concat(problem, '; the vendor signal ' || quoted(vendor_among(vendor_signals, genomic_vendors()))
        || ' names a genomic laboratory') as message,
    'If it is one comprehensive assay, make Genomic Report PRIMARY and Pathology Report EMBEDDED_RAW' as suggested_fix
from (
    select doc_id, null as segment_index, vendor_signals,
        if(dominant_type_overall = 'Pathology Report', 'dominant_type_overall', 'presence_level') as field,
        if(dominant_type_overall = 'Pathology Report',
            'Pathology Report is dominant although Genomic Report is present too',
            'Pathology Report is PRIMARY with Genomic Report EMBEDDED_RAW') as problem
    from documents
    where has_type(present_types, 'Genomic Report') and has_type(present_types, 'Pathology Report') and (
        (dominant_type_overall = 'Pathology Report' and has_separate_reports is not true)
        or (has_type(primary_types, 'Pathology Report') and has_type(embedded_raw_types, 'Genomic Report')))
    union all
    select doc_id, segment_index, vendor_signals, 'presence_level',
        format('Segment {} has both Genomic Report and Pathology Report PRIMARY', segment_index)
    from documents
    join (
        select doc_id, segment_index
        from segments
        where has_type(primary_types, 'Genomic Report') and has_type(primary_types, 'Pathology Report')
    ) using (doc_id)
)
