-- The seconds that each method took in each cell.
SELECT design.* EXCLUDE ("cell number"), t.* EXCLUDE (cell)
FROM (
    SELECT cell, count(*) AS reps, avg(seconds) AS mean_seconds, max(seconds) AS max_seconds, sum(seconds) AS total_seconds
    FROM analysed_replications
    GROUP BY cell
) AS t
JOIN design ON t.cell = design."cell number"
ORDER BY t.cell
