# Usage: Rscript mirt.R COUNTS.csv PREFIX
#
# Fits a table of attempt counts (m: right on attempt m; -m: gave up after m; blank: not seen) with
# one ability and one binary column for each item and attempt, up to three. Writes
# PREFIX_{free,tied}_{scores,items}.csv, for parameters that are free or tied across attempts.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
counts <- read.csv(arguments[1], check.names = FALSE)

columns <- expand.grid(attempt = 1:3, item = names(counts), stringsAsFactors = FALSE)
binary <- mapply(
  function(attempt, item) ifelse(abs(counts[[item]]) >= attempt, +(counts[[item]] == attempt), NA),
  columns$attempt, columns$item
)
made <- colSums(!is.na(binary)) > 0
columns <- columns[made, ]
binary <- binary[, made]
colnames(binary) <- paste0("x", seq_len(ncol(binary)))

fit <- function(values = NULL, constrain = NULL) {
  mirt(binary, 1, "2PL", pars = values, constrain = constrain, verbose = FALSE,
       TOL = 1e-8, quadpts = 121,
       technical = list(customK = rep(2, ncol(binary)), NCYCLES = 20000, theta_lim = c(-8, 8)))
}

for (kind in c("free", "tied")) {
  values <- fit("values")
  # mirt adds a prior for each column that has one, so tied columns carry it only once.
  has_prior <- kind == "free" | columns$attempt == 1
  ties <- list()
  for (prior in list(list(name = "a1", mean = 1.5, sd = 0.5), list(name = "d", mean = 0, sd = 3))) {
    rows <- which(values$name == prior$name)
    values$value[rows] <- prior$mean
    values$prior.type[rows[has_prior]] <- "norm"
    values$prior_1[rows[has_prior]] <- prior$mean
    values$prior_2[rows[has_prior]] <- prior$sd
    ties <- c(ties, unname(split(values$parnum[rows], columns$item)))
  }
  model <- fit(values, if (kind == "tied") Filter(function(tie) length(tie) > 1, ties))
  stopifnot(extract.mirt(model, "converged"))

  scores <- fscores(model, "EAP", full.scores.SE = TRUE, quadpts = 121, theta_lim = c(-8, 8))
  items <- coef(model, simplify = TRUE)$items
  save <- function(table, name) {
    write.csv(table, sprintf("%s_%s_%s.csv", arguments[2], kind, name), row.names = FALSE)
  }
  save(round(data.frame(theta = scores[, 1], se = scores[, 2]), 6), "scores")
  save(data.frame(columns[c("item", "attempt")], slope = round(items[, "a1"], 6),
                  intercept = round(items[, "d"], 6)), "items")
  cat(kind, "log-likelihood", format(extract.mirt(model, "logLik"), digits = 10), "\n")
}
