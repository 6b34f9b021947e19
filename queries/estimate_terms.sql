-- What each named estimate contributes to each measure. `measures` averages these columns.
-- `element` is empty unless the parameter is an array, whose elements `terms` averages first.
WITH cells AS (
    SELECT
        cell, parameter, element,
        avg(error) AS bias,
        count(deviation) AS n,
        avg(deviation) AS mean,
        CASE WHEN max(abs(deviation)) < 1e150
            THEN var_samp(CASE WHEN abs(deviation) < 1e150 THEN deviation END)
        END AS empirical_variance,
        count(variance) AS n_model,
        avg(variance) AS model_variance
    FROM estimate_errors
    GROUP BY cell, parameter, element
),

-- Both standard errors of the cell as they would be without this replication.
left_out AS (
    SELECT
        *,
        CASE WHEN n > 2 AND deviation + empirical_variance IS NOT NULL THEN sqrt(greatest(
            0, ((n - 1) * empirical_variance - n / (n - 1) * (deviation - mean) * (deviation - mean)) / (n - 2)
        )) END AS empirical_se_without,
        CASE WHEN n_model > 1 THEN sqrt(greatest(
            0, coalesce((n_model * model_variance - variance) / (n_model - 1), model_variance)
        )) END AS model_se_without
    FROM estimate_errors LEFT JOIN cells USING (cell, parameter, element)
)

SELECT
    cell, parameter, element, rep, estimate, se, error,
    -- An element's mean of this is the absolute value of its bias.
    CASE WHEN element <> '' THEN CASE WHEN bias < 0 THEN -error ELSE error END END AS aligned_error,
    error / nullif(truth, 0) AS relative_error,
    error * error AS squared_error,
    variance AS squared_se,
    CASE WHEN lower IS NOT NULL AND upper IS NOT NULL THEN truth BETWEEN lower AND upper END AS covered,
    upper - lower AS width,
    -- An interval implies a test of one parameter. Over an array's elements that would mix size and power.
    coalesce(p < getvariable('alpha'), CASE WHEN element = '' AND lower IS NOT NULL AND upper IS NOT NULL THEN lower > 0 OR upper < 0 END) AS rejected,
    CASE WHEN deviation IS NOT NULL THEN sqrt(empirical_variance) END AS empirical_se,
    CASE WHEN deviation IS NOT NULL THEN sqrt(model_variance / nullif(empirical_variance, 0)) - 1 END AS model_se_error,
    -- Jackknife pseudo-values, less a constant: their standard error is the jackknife's.
    (1 - n) * empirical_se_without AS empirical_se_jackknife,
    (1 - n) * model_se_without / nullif(empirical_se_without, 0) AS model_se_error_jackknife
FROM left_out
