# Times one job, given as JSON, in R mirt or TAM.
# Each keeps its default grid and tolerance, and skips the standard errors of items where it can.
# A route is a list: `fit` takes responses, `describe` a fit, and each of `uses` a prepared fit.
job <- jsonlite::fromJSON(commandArgs(trailingOnly = TRUE)[1])
data <- read.csv(job$responses, check.names = FALSE)

groups <- function(column) {
  map <- read.csv(job$item_map, colClasses = "character", na.strings = "")
  labels <- map[match(names(data), map$item), column]
  match(labels, unique(na.omit(labels)))
}

# Under `within`, each domain's first item is its anchor and the rest load on every factor.
pattern <- function() {
  if (job$model %in% c("unidimensional", "bifactor", "testlet")) return(cbind(rep(1, ncol(data))))
  domain <- groups("domain")
  1 * (outer(domain, unique(domain), "==") | (job$model == "within" & duplicated(domain)))
}

mirt_syntax <- function() {
  loads <- pattern()
  factors <- paste0("F", seq_len(ncol(loads)))
  lines <- paste(factors, "=", apply(loads == 1, 2, function(on) toString(which(on))))
  if (job$model %in% c("correlated", "within", "two-tier")) {
    lines <- c(lines, paste("COV =", paste(factors, collapse = "*")))
  }
  if (job$model == "testlet") {
    testlet <- groups("testlet")
    inside <- which(!is.na(testlet))
    lines <- c(
      lines, paste("COV =", toString(sprintf("S%1$d*S%1$d", unique(testlet[inside])))),
      paste("CONSTRAIN =", toString(sprintf("(%d, a1, a%d)", inside, testlet[inside] + 1)))
    )
  }
  if (job$itemtype == "3pl") lines <- c(lines, sprintf("PRIOR = (1-%d, g, norm, -1.4, 0.5)", ncol(data)))
  mirt.model(paste(lines, collapse = "\n"))
}

describe_mirt <- function(fit) c(extract.mirt(fit, "logLik"), extract.mirt(fit, "nest"))

mirt_route <- function() {
  suppressMessages(library(mirt))
  if (job$model == "sequential") return(sequential_route())
  itemtype <- c(`2pl` = "2PL", `3pl` = "3PL", graded = "graded", gpcm = "gpcm")[job$itemtype]
  if (is.na(itemtype)) return(NULL)
  model <- mirt_syntax()
  specific <- switch(job$model, bifactor = groups("domain"), testlet = , `two-tier` = groups("testlet"))
  fit <- function(data, ...) {
    # mirt's manual advises MH-RM beyond three factors.
    method <- if (ncol(pattern()) > 3) "MHRM" else "EM"
    if (is.null(specific)) return(mirt(data, model, unname(itemtype), method = method, verbose = FALSE, ...))
    bfactor(data, specific, model, itemtype = unname(itemtype), verbose = FALSE, ...)
  }
  score <- function(method) function(found) fscores(found, method = method, full.scores.SE = TRUE)
  list(
    fit = fit, describe = describe_mirt,
    prepare = function(found) fit(data, pars = mod2values(found), TOL = NaN),
    uses = list(eap = score("EAP"), map = score("MAP"), m2 = M2)
  )
}

# One binary column for each item and visit, on that visit's factor, with the item's parameters tied.
sequential_route <- function() {
  log <- data[!is.na(data$correct), ]
  log <- log[order(log$visit), ]
  successes <- ave(log$correct, log$person, log$item, FUN = cumsum) - log$correct
  log <- log[successes == 0, ]
  persons <- sort(unique(log$person))
  columns <- unique(log[c("item", "visit")])
  wide <- matrix(NA, length(persons), nrow(columns), dimnames = list(NULL, paste0("c", seq_len(nrow(columns)))))
  wide[cbind(match(log$person, persons), match(paste(log$item, log$visit), do.call(paste, columns)))] <- log$correct

  model <- mirt.model(outer(columns$visit, c(F1 = 1, F2 = 2), "==") * 1)
  # Without customK, a column with only right or only wrong answers stops the fit.
  estimate <- function(...) {
    mirt(wide, model, "2PL", verbose = FALSE, technical = list(customK = rep(2, ncol(wide))), ...)
  }
  values <- estimate(pars = "values")
  slopes <- which(values$name %in% c("a1", "a2") & values$est)
  intercepts <- which(values$name == "d")
  values$value[slopes] <- 1.5
  values$value[intercepts] <- 0
  # A tied parameter takes its prior once, from the item's first column.
  first <- !duplicated(columns$item)
  prior <- c("prior.type", "prior_1", "prior_2")
  values[slopes[first], prior] <- list("norm", 1.5, 0.5)
  values[intercepts[first], prior] <- list("norm", 0, 3)
  ties <- unname(c(split(slopes, columns$item), split(intercepts, columns$item)))

  list(
    fit = function(data) {
      found <- estimate(pars = values, constrain = ties[lengths(ties) > 1])
      list(found = found, theta = fscores(found, method = "EAP", full.scores.SE = TRUE))
    },
    describe = function(fit) {
      scores <- data.frame(person = persons, theta_1 = fit$theta[, 1], theta_2 = fit$theta[, 2])
      if (!is.null(job$scores)) write.csv(scores, job$scores, row.names = FALSE)
      describe_mirt(fit$found)
    }
  )
}

# TAM scores only while it fits, and has no dimension reduction and no graded model.
tam_route <- function() {
  suppressMessages(library(TAM))
  irtmodel <- c(`2pl` = "2PL", gpcm = "GPCM")[job$itemtype]
  fit <- if (job$model == "unidimensional" && job$itemtype == "3pl") {
    n <- ncol(data)
    # Beta(5, 19) is the nearest to raysim's prior on guessing.
    function(data) tam.mml.3pl(
      data, est.guess = 1:n, guess = rep(0.2, n), guess.prior = cbind(rep(5, n), 19),
      est.variance = FALSE, verbose = FALSE
    )
  } else if (job$model %in% c("unidimensional", "correlated", "within") && !is.na(irtmodel)) {
    loads <- pattern()
    function(data) tam.mml.2pl(data, Q = loads, irtmodel = unname(irtmodel), verbose = FALSE)
  }
  if (!is.null(fit)) list(fit = fit, describe = function(found) c(-found$deviance / 2, found$ic$Npars))
}

best_time <- function(task) {
  times <- c()
  while (!length(times) || (length(times) < 100 && sum(times) < job$repeat_seconds)) {
    times <- c(times, system.time(result <- task())[["elapsed"]])
  }
  list(seconds = min(times), result = result)
}

tam_regression <- function() {
  suppressMessages(library(TAM))
  columns <- function(stem) as.matrix(data[startsWith(names(data), stem)])
  timed <- best_time(function() {
    found <- tam.mml.2pl(columns("i"), Y = columns("x"), pweights = data$weight, verbose = FALSE)
    tam.pv(found, nplausible = 10, verbose = FALSE)
    found
  })
  list(seconds = timed$seconds, loglik = -timed$result$deviance / 2)
}

run <- function() {
  if (job$task == "regression" && job$peer == "TAM") return(tam_regression())
  route <- switch(job$peer, `R mirt` = mirt_route(), TAM = tam_route())
  if (is.null(route) || !job$task %in% c("fit", names(route$uses))) return("unsupported")
  if (job$task == "fit") {
    timed <- best_time(function() route$fit(data))
    found <- route$describe(timed$result)
    return(list(seconds = timed$seconds, loglik = found[[1]], n_parameters = found[[2]]))
  }
  found <- route$prepare(route$fit(head(data, job$calibration_persons)))
  best_time(function() route$uses[[job$task]](found))["seconds"]
}

answer <- jsonlite::toJSON(run(), auto_unbox = TRUE, digits = NA)
cat("\n", answer, "\n", sep = "")
