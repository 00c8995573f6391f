-- ig_id: X4
-- agent: V2
-- severity: BLOCKER
-- summary: dominant_type_overall is not the type that the mixture implies.
-- reads: composition
-- unless: composition_types, mixture_types, value_range, inverted_range

select doc_id, dominant_type_overall as document_type, 'dominant_type_overall' as field,
    format('dominant_type_overall is {}, but the shares and presence in the mixture make it {}',
        dominant_type_overall, expected_dominant_type) as message,
    format('Set it to {}, or correct the mixture', expected_dominant_type) as suggested_fix,
    expected_dominant_type as suggested_label
from documents
where dominant_type_overall <> expected_dominant_type and segments_listed > 0
