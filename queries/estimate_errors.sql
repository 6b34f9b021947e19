-- Each named estimate with its error, and a normal interval if it came with none.
SELECT
    cell, parameter, element, rep, truth, estimate, se, p,
    estimate - truth AS error,
    -- Without a truth, the spread is that of the estimates themselves.
    estimate - coalesce(truth, 0) AS deviation,
    se * se AS variance,
    coalesce(lower, estimate - getvariable('critical_z') * se) AS lower,
    coalesce(upper, estimate + getvariable('critical_z') * se) AS upper
FROM analysed_estimates
