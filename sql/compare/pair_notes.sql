-- The pairs that get no verdict or differ in output length. One row per candidate and title.
with notes as (
    select
        c.side_id,
        c.side_name,
        case
            when is_unconfirmed then 'No verdict'
            when cause is not null then 'Not comparable'
            else 'Different output lengths'
        end as title,
        coalesce(cause, output_length_note) as note,
        if(count(*) = 1, nullif(min(b.point), ''), count(*) || ' load points') as location
    from _compared_pairs
    where note is not null
    group by all
)

select
    side_name,
    title,
    list(concat_ws(', at ', note, location) order by location, note) as descriptions
from notes
group by side_id, side_name, title
order by side_id asc, title desc
