-- Every measure of every cell and method, one a row.
SELECT design.* EXCLUDE ("cell number"), nullif(m.parameter, '') AS parameter, m.measure, m.value, m.mcse, m.n AS reps
FROM measures AS m JOIN design ON m.cell = design."cell number"
ORDER BY m.cell, m.parameter, m.position
