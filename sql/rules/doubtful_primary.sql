-- ig_id: IG-9
-- agent: V2
-- severity: MAJOR
-- summary: A PRIMARY type has so little confidence that the classifier itself doubts it.
-- reads: confidence

select doc_id, segment_index, document_type, 'confidence' as field,
    format('{} is PRIMARY with confidence {}, below {}',
        cited_for(segment_index, document_type), confidence, primary_confidence_min()) as message,
    'Check the label, or classify the document again' as suggested_fix
from entries
where presence_level = 'PRIMARY' and confidence >= 0 and confidence < primary_confidence_min()
