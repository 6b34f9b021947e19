# SimDesign's SimSolve, with its defaults. Arguments: the problem, and the number of seeds.
# Prints a line for each seed: the replications that were used, and the root.
suppressPackageStartupMessages(library(SimDesign))
arguments <- commandArgs(trailingOnly = TRUE)

problems <- list(
  t = list(interval = c(10, 500), p = function(n) {
    x <- rnorm(n)
    y <- rnorm(n, 0.5)
    2 * pt(-abs(mean(x) - mean(y)) / sqrt((var(x) + var(y)) / n), 2 * n - 2)
  }),
  correlation = list(interval = c(10, 500), p = function(n) {
    x <- rnorm(n)
    r <- cor(x, 0.3 * x + sqrt(1 - 0.3^2) * rnorm(n))
    2 * pt(-abs(r) * sqrt((n - 2) / (1 - r^2)), n - 2)
  })
)
problem <- problems[[arguments[1]]]

for (seed in seq_len(as.integer(arguments[2]))) {
  set.seed(seed)
  used <- 0
  solved <- SimSolve(
    createDesign(n = NA),
    interval = problem$interval, b = 0.8, save = FALSE, verbose = FALSE,
    generate = function(condition, fixed_objects) condition$n,
    analyse = function(condition, dat, fixed_objects) {
      used <<- used + 1
      c(p = problem$p(dat))
    },
    summarise = function(condition, results, fixed_objects) mean(unlist(results) < 0.05)
  )
  cat(used, solved$n, "\n")
}
