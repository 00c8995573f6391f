-- How often reviewers corrected a document that the audit had accepted, with a 95% interval.
select count(*) as reviewed, count(*) filter (action = 'correct') as missed, round(missed / nullif(reviewed, 0), 3) as miss_rate,
    round(wilson_low(missed, reviewed), 3) as low, round(wilson_high(missed, reviewed), 3) as high
from reviews join audits on item_id = doc_id
where job = 'audit' and not stale and decision in ('ACCEPT', 'REPAIRED')
