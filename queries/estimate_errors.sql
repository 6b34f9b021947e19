-- Each named estimate with its error, and a normal 95% interval if it came with none.
SELECT
    cell, parameter, element, rep, truth, estimate, se, p,
    estimate - truth AS error,
    -- Without a truth, the spread is that of the estimates themselves.
    estimate - coalesce(truth, 0) AS deviation,
    se * se AS variance,
    coalesce(lower, estimate - 1.959963984540054 * se) AS lower,
    coalesce(upper, estimate + 1.959963984540054 * se) AS upper
FROM analysed_estimates
