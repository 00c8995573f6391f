-- Each reviewer's latest word on each item. It is stale once the item's content, pages or given answer have changed.
with latest as (
    from reviews_history
    qualify row_number() over (partition by job, item_id, reviewer order by reviewed_at desc, review_id) = 1
),
items as (
    select 'audit' as job, doc_id as item_id, audit_version(content_hash, pages_hash) as version
    from audits where doc_id in (select item_id from latest)
    union all
    select 'factcheck', statement_id, statement_version(statement, expected_answer)
    from verdicts where statement_id in (select item_id from latest)
)
-- A review from format 1 may name no pages, and then only the content counts.
select latest.*, not coalesce(item_version in (version, split_part(version, ':', 1)), false) as stale
from latest left join items using (job, item_id)
