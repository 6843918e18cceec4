-- The different models that are ranked together. One row per experiment that has such a ranking.
select list_sort(list_distinct(flatten(list([b.model_key, c.model_key])))) as model_keys
from _compared_pairs
where b.model_key != c.model_key and b.ranked_experiment is not null
group by b.ranked_experiment
order by model_keys
