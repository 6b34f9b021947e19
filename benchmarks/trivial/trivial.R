sample_mean <- function(data) list(mu = mean(data))
