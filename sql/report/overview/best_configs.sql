-- The leader of the main ranking, with its verdict against the second. One row per cohort.
select * from _cohorts
left join (select * from _ranking_leaders where ranking_position = 1) as leaders using (cohort_id)
order by position
