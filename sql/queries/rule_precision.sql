-- How often reviewers upheld each rule's findings, with a 95% interval.
with judged as (
    select unnest(upheld_rules) as rule, true as is_upheld from reviews where not stale
    union all
    select unnest(rejected_rules), false from reviews where not stale
)
select rule, count(*) as reviewed, count(*) filter (is_upheld) as upheld, round(upheld / reviewed, 3) as precision,
    round(wilson_low(upheld, reviewed), 3) as low, round(wilson_high(upheld, reviewed), 3) as high
from judged
group by rule
order by precision, rule
