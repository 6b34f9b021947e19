-- Each measure of each cell, with its Monte Carlo standard error.
-- `terms` has a row for each replication. `definitions` says which of its columns gives a
-- measure's value and which its spread, and by what rule.
WITH moments AS (
    SELECT
        cell, parameter, min(rep) AS first_rep, max(rep) AS last_rep,
        {
            'n': count(COLUMNS('^term.*')),
            'mean': avg(COLUMNS('^term.*')),
            -- DuckDB raises an error when a variance overflows.
            'sd': stddev_samp(CASE WHEN abs(COLUMNS('^term.*')) < 1e150 THEN COLUMNS('^term.*') END)
        } AS '\0'
    FROM terms
    GROUP BY cell, parameter
),

stacked AS (
    SELECT cell, parameter, first_rep, last_rep, name, moment.n, moment.mean, moment.sd
    FROM (UNPIVOT moments ON COLUMNS('^term.*') INTO NAME name VALUE moment)
    WHERE moment.n > 0
),

estimated AS (
    SELECT
        own.cell, own.parameter, position, measure, rule, own.n, own.first_rep, own.last_rep,
        spread_term AS term, spread.mean AS term_mean, spread.sd AS term_sd,
        CASE rule
            WHEN 'root' THEN CASE WHEN own.mean >= 0 THEN sqrt(own.mean) END
            WHEN 'root_n_less_1' THEN sqrt(own.mean * own.n / nullif(own.n - 1, 0))
            ELSE own.mean
        END AS value,
        CASE WHEN abs(spread.mean) < 1e140 THEN spread.sd / sqrt(spread.n) END AS mcse_of_mean
    FROM stacked AS own
    JOIN definitions ON own.name = value_term
    LEFT JOIN stacked AS spread
        ON spread.cell = own.cell AND spread.parameter = own.parameter AND spread.name = spread_term
)

SELECT
    cell, parameter, position, measure, value,
    CASE
        WHEN mcse_of_mean = 0 OR rule = 'mean' THEN mcse_of_mean
        WHEN rule = 'rate' THEN mcse_of_mean * sqrt((n - 1) / n)
        ELSE mcse_of_mean * value / (2 * term_mean)
    END AS mcse,
    n, rule, term, term_mean, term_sd, first_rep, last_rep
FROM estimated
ORDER BY cell, parameter, position
