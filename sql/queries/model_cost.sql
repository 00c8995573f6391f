-- Calls, tokens and cost by run and model. Cost is null where the settings gave no price.
select run_id, model,
    count(*) filter (not cached) as calls, count(*) filter (cached) as cached,
    count(*) filter (outcome <> 'ok') as failed,
    sum(prompt_tokens) as prompt_tokens, sum(output_tokens) as output_tokens,
    sum(thinking_tokens) as thinking_tokens, sum(tokens) as tokens, round(sum(cost), 6) as cost
from model_calls
group by run_id, model
order by run_id, model
