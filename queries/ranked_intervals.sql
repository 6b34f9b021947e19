-- At most 100 intervals of each cell and parameter, evenly spaced in the order of a zip plot.
WITH ranked AS (
    SELECT
        cell, parameter, lower - truth AS lower, upper - truth AS upper,
        truth BETWEEN lower AND upper AS covers,
        avg((truth BETWEEN lower AND upper)::INTEGER) OVER intervals AS coverage,
        count(*) OVER intervals AS n,
        -- The error over the arm that points at the truth is |z|, scaled, for any interval.
        row_number() OVER (
            intervals ORDER BY
                truth NOT BETWEEN lower AND upper,
                abs(error / (estimate - CASE WHEN error > 0 THEN lower ELSE upper END)),
                rep, element
        ) AS rank
    FROM estimate_errors
    WHERE lower + upper + truth IS NOT NULL
    WINDOW intervals AS (PARTITION BY cell, parameter)
)

SELECT cell, parameter, 100 * (rank - 0.5) / n AS centile, lower, upper, covers, coverage
FROM ranked
WHERE (200 * rank + n) // (2 * n) > (200 * (rank - 1) + n) // (2 * n)
ORDER BY cell, parameter, rank
