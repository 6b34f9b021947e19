# Writes coda's diagnostics of chains.csv to coda.json.
library(coda)
draws <- read.csv("chains.csv")
chains <- mcmc.list(lapply(split(draws[c("B1", "B2")], draws$chain), mcmc))
kept <- window(chains, start = niter(chains) / 2 + 1)
pdf(NULL)
path <- gelman.plot(chains)
statistics <- summary(kept)
figures <- lapply(c(B1 = "B1", B2 = "B2"), function(name) list(
  mean = statistics$statistics[name, "Mean"],
  sd = statistics$statistics[name, "SD"],
  mcse = statistics$statistics[name, "Time-series SE"],
  lower = statistics$quantiles[name, "2.5%"],
  upper = statistics$quantiles[name, "97.5%"],
  r_hat = gelman.diag(chains)$psrf[name, 1],
  r_hat_upper = gelman.diag(chains)$psrf[name, 2],
  ess = effectiveSize(kept)[[name]],
  last_iteration = path$last.iter,
  shrink = unname(path$shrink[, name, ]),
  autocorrelation = unname(lapply(kept, function(chain) drop(autocorr(chain[, name], 0:20))))
))
jsonlite::write_json(figures, "coda.json", auto_unbox = TRUE, digits = I(10), na = "null")
