-- A key by which `tp2` sorts before `tp16`: `name` with each number padded to 20 digits.
create or replace macro natural_sort_key(name) as regexp_replace(
    regexp_replace(name, '\d+', '0000000000000000000\0', 'g'), '0*(\d{20})', '\1', 'g'
)
