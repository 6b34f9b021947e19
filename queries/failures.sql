-- Why replications failed, commonest first.
SELECT method, status, message, count(*) AS replications
FROM replications
WHERE status <> 'ok'
GROUP BY method, status, message
ORDER BY count(*) DESC, method, status, message
