# The trivial study in SimDesign. Arguments: replications of each cell, and cores.
# Prints the replications that were computed and their seconds, with the cluster already started.
suppressPackageStartupMessages(library(SimDesign))
arguments <- as.integer(commandArgs(trailingOnly = TRUE))
design <- createDesign(n = c(20, 40, 60, 80, 100))

generate <- function(condition, fixed_objects) rnorm(condition$n)
analyse <- function(condition, dat, fixed_objects) c(mu = mean(dat))
summarise <- function(condition, results, fixed_objects) c(bias = mean(results[["mu"]]))

cluster <- parallel::makeForkCluster(arguments[2])
simulate <- function(replications) {
  runSimulation(
    design, replications, generate, analyse, summarise,
    parallel = TRUE, cl = cluster, save = FALSE, verbose = FALSE, progress = FALSE
  )
}
invisible(simulate(10))
seconds <- system.time(results <- simulate(arguments[1]))[["elapsed"]]
parallel::stopCluster(cluster)
cat(sum(results$REPLICATIONS), seconds, "\n")
