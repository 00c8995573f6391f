-- ig_id: IG-1
-- agent: V1
-- severity: BLOCKER
-- summary: There are no segments, or number_of_segments differs from their number.

select doc_id,
    if(segments_listed = 0, 'segments', 'number_of_segments') as field,
    if(segments_listed = 0, 'The document has no segments',
        format('number_of_segments is {} but the list holds {}', number_of_segments, segments_listed)) as message,
    if(segments_listed = 0, 'Classify the document again',
        format('Check for a lost segment, or set number_of_segments to {}', segments_listed)) as suggested_fix
from documents
where segments_listed = 0 or number_of_segments <> segments_listed
