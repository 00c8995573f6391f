-- ig_id: IG-8
-- agent: V2
-- severity: MINOR
-- summary: A type that is only mentioned has a large share of a segment.
-- reads: composition

select doc_id, segment_index, document_type, 'segment_share' as field,
    format('Segment {} {} is MENTION_ONLY with a share of {}, above {:.2f}; the aim is {:.2f} at most',
        segment_index, document_type, share, mention_share_max(), mention_share_aim()) as message,
    format('Lower the share to {:.2f} or less, or raise the presence', mention_share_aim()) as suggested_fix
from entries
where presence_level = 'MENTION_ONLY' and share > mention_share_max() and not isnan(share) and segment_index is not null
