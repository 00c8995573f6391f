-- How many documents got each decision, and how far they were checked.
select decision, checked, count(*) as documents,
    round(100 * count(*) / sum(count(*)) over (), 1) as percent, round(avg(score), 3) as mean_score
from audits
group by decision, checked
order by documents desc
