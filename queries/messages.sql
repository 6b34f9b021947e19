-- Why replications failed, then the warnings of the others, commonest first.
SELECT method, status, message, count(*) AS replications
FROM replications
WHERE status <> 'ok' OR message IS NOT NULL
GROUP BY method, status, message
ORDER BY status = 'ok', count(*) DESC, method, status, message
