-- ig_id: IG-9
-- agent: V2
-- severity: MAJOR
-- summary: A segment lacks the structure of its dominant type, and plainly has another's.
-- needs: pages
-- model: the segment is plainly another type than its label.

with by_cues as (
    -- A catch-all type such as Other has no structure of its own, so it takes more to contradict it.
    select *, rival_score >= case
            when not label_is_catch_all then text_plain_score()
            when label_score = 0 then (text_plain_score() + text_other_plain_score()) / 2
            else text_other_plain_score()
        end and label_score < text_label_share() * rival_score as has_plain_rival
    from segments
)
select doc_id, segment_index, dominant_type as document_type, 'dominant_type' as field, start_page as page,
    if(has_plain_rival, rival_type, pages_read_as) as suggested_label,
    format('Segment {} is labelled {} but reads as {}, by {}. Signs of its label: {}', segment_index, dominant_type,
        suggested_label, if(has_plain_rival, rival_cues, 'words such as ' || pages_words), label_cues) as message,
    format('Label it {}', suggested_label) as suggested_fix
from by_cues
where has_plain_rival or pages_read_as is not null
