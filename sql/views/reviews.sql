-- Each reviewer's latest word on each item. It is stale once the item's content, pages or given answer have changed.
with latest as (
    from reviews_history
    qualify row_number() over (partition by job, item_id, reviewer order by reviewed_at desc, review_id) = 1
),
items as ($versions)
-- A review from format 1 may name no pages, and then only the content counts.
select latest.*, not coalesce(item_version in (version, split_part(version, ':', 1)), false) as stale
from latest left join items using (job, item_id)
