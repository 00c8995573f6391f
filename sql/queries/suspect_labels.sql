-- Given answers that the evidence disagrees with, the firmest disagreement first.
select statement_id, statement, expected_answer, evaluation, probability, confidence, reason
from verdicts
where is_suspect(matches_expected, evaluation)
order by
    expected_answer = 'maybe',
    probability desc nulls last,
    list_position(['high', 'medium', 'low'], confidence),
    abs(supporting_citations - contradicting_citations) desc,
    statement_id
