-- Input records, documents and decisions for each input file.
select source, sum(records) as records, count(*) as documents,
    count(*) filter (decision = 'ESCALATE') as escalated, count(*) filter (decision = 'PENDING') as pending
from audits
group by source
order by source
