# Simulates a small data set for each model and records R mirt's tightly converged answers.
# Usage, in this folder: Rscript make.R [CASE...]
suppressMessages(library(mirt))

# Cumulative logits, which are the 2PL for two categories; or adjacent logits, for the GPCM.
draw_item <- function(eta, intercepts, itemtype) {
  if (itemtype == "gpcm" || (itemtype == "Rasch" && length(intercepts) > 1)) {
    odds <- exp(outer(eta, 0:length(intercepts)) + rep(cumsum(c(0, intercepts)), each = length(eta)))
    return(apply(odds, 1, function(p) sample.int(length(p), 1, prob = p)) - 1)
  }
  guessing <- if (itemtype == "3PL") 0.2 else 0
  rowSums(runif(length(eta)) < guessing + (1 - guessing) * plogis(outer(eta, intercepts, "+")))
}

draw <- function(case) {
  set.seed(case$seed)
  n <- nrow(case$slopes)
  theta <- matrix(rnorm(case$persons * ncol(case$slopes)), case$persons) %*% chol(case$covariance)
  eta <- theta %*% t(case$slopes)
  centre <- sample(seq(-1, 1, length.out = n))
  steps <- rep_len(case$categories, n) - 1
  data <- sapply(1:n, function(j) {
    draw_item(eta[, j], centre[j] + 1.1 * ((steps[j] + 1) / 2 - 1:steps[j]), rep_len(case$itemtype, n)[j])
  })
  data[runif(length(data)) < case$missing] <- NA
  colnames(data) <- sprintf("i%02d", 1:n)
  data[rowSums(!is.na(data)) > 0, ]
}

estimate <- function(case, data) {
  settings <- list(
    itemtype = case$itemtype, quadpts = case$points, TOL = case$tolerance, SE = TRUE,
    SE.type = "Oakes", verbose = FALSE, optimizer = "nlminb",
    technical = list(NCYCLES = 20000, theta_lim = c(-case$limit, case$limit))
  )
  if (is.null(case$specific)) return(do.call(mirt, c(list(data, case$model), settings)))
  do.call(bfactor, c(list(data, case$specific, mirt.model(case$model)), settings))
}

parameters <- function(fit, row) {
  blocks <- coef(fit, printSE = TRUE)
  pick <- function(block, pattern) unname(block[row, grep(pattern, colnames(block))])
  items <- unname(head(blocks, -1))
  covariance <- diag(extract.mirt(fit, "nfact"))
  covariance[lower.tri(covariance, diag = TRUE)] <- pick(blocks$GroupPars, "^COV")
  covariance[upper.tri(covariance)] <- t(covariance)[upper.tri(covariance)]
  found <- list(
    slopes = do.call(rbind, lapply(items, pick, "^a[0-9]+$")),
    intercepts = lapply(items, function(block) I(pick(block, "^d([1-9])?$"))),
    covariance = covariance
  )
  if (all(extract.mirt(fit, "itemtype") == "3PL")) found$logit_guessing <- sapply(items, pick, "^logit\\(g")
  found
}

scores <- function(case, fit, data) {
  factors <- ncol(case$slopes)
  methods <- if (factors == 1) c("EAP", "MAP", "ML", "WLE") else c("EAP", "MAP")
  limit <- c(8, 7, NA, 6, 5)[factors]
  setNames(lapply(methods, function(method) {
    found <- fscores(
      fit, method = method, response.pattern = data[1:20, ], verbose = FALSE,
      quadpts = c(201, 81, NA, 25, 15)[factors], theta_lim = c(-limit, limit)
    )
    is_se <- startsWith(colnames(found), "SE_")
    list(theta = unname(found[, !is_se, drop = FALSE]), se = unname(found[, is_se, drop = FALSE]))
  }), tolower(methods))
}

new_case <- function(seed, itemtype, slopes, model = 1, covariance = diag(ncol(slopes)), ...) {
  defaults <- list(
    seed = seed, itemtype = itemtype, slopes = slopes, model = model, covariance = covariance,
    persons = 800, categories = 2, missing = 0, points = 121, limit = 8, tolerance = 1e-8
  )
  modifyList(defaults, list(...))
}

single <- cbind(c(0.8, 1.6, 1.1, 1.9, 1.3, 0.9, 1.5, 1.2, 1.7, 1.0))
paired <- diag(2)[rep(1:2, each = 5), ] * c(single)
correlated <- "F1 = 1-5\nF2 = 6-10\nCOV = F1*F2"
halfway <- matrix(c(1, 0.5, 0.5, 1), 2)
blocks <- rep(1:3, each = 4)
general <- rep(c(1.6, 0.9, 1.3, 1.1), 3)
specific <- diag(3)[blocks, ] * rep(c(0.9, 1.4, 1.1, 1.3), 3)
equal_slopes <- paste(sprintf("(%d, a1, a%d)", 1:12, blocks + 1), collapse = ", ")

cases <- list(
  rasch = new_case(1, "Rasch", single^0, covariance = matrix(1.4)),
  `2pl` = new_case(2, "2PL", single),
  `2pl_missing` = new_case(3, "2PL", single, missing = 0.25),
  `3pl` = new_case(4, "3PL", single + 0.3, "F = 1-10\nPRIOR = (1-10, g, norm, -1.4, 0.5)", persons = 1000),
  graded = new_case(5, "graded", single, categories = 2:5, missing = 0.1),
  gpcm = new_case(6, "gpcm", single * 0.7, categories = 2:5, missing = 0.1),
  correlated_2pl = new_case(7, "2PL", paired, correlated, halfway, points = 41, limit = 7),
  correlated_graded = new_case(
    8, "graded", paired, correlated, halfway, categories = 3:4, missing = 0.1, points = 41, limit = 7
  ),
  bifactor = new_case(
    9, "2PL", cbind(general, specific), "G = 1-12",
    specific = blocks, persons = 1000, missing = 0.1, points = 31, limit = 6, tolerance = 1e-7
  ),
  testlet = new_case(
    10, "2PL", general * cbind(1, diag(3)[blocks, ]),
    paste("G = 1-12\nCOV = S1*S1, S2*S2, S3*S3\nCONSTRAIN =", equal_slopes), diag(c(1, 0.5, 0.8, 1)),
    specific = blocks, persons = 1000, points = 31, limit = 6, tolerance = 1e-7
  ),
  two_tier = new_case(
    11, "2PL", cbind(diag(2)[rep(1:2, 6), ] * (general + 0.3), specific),
    "F1 = 1,3,5,7,9,11\nF2 = 2,4,6,8,10,12\nCOV = F1*F2", rbind(cbind(halfway, 0, 0, 0), diag(5)[3:5, ]),
    specific = blocks, persons = 1000, points = 21, limit = 5.5, tolerance = 1e-7
  ),
  pcm = new_case(12, "Rasch", single^0, covariance = matrix(0.7), categories = 2:5, missing = 0.1),
  mixed = new_case(
    13, rep(c("2PL", "graded", "gpcm", "3PL", "gpcm"), 2), single, "F = 1-10\nPRIOR = (4, 9, g, norm, -1.4, 0.5)",
    categories = c(2, 4, 3, 2, 4), persons = 1000, missing = 0.1
  )
)

chosen <- commandArgs(trailingOnly = TRUE)
for (name in if (length(chosen)) chosen else names(cases)) {
  case <- cases[[name]]
  data <- draw(case)
  write.csv(data, paste0(name, ".csv"), row.names = FALSE, quote = FALSE, na = "")
  fit <- estimate(case, data)
  stopifnot(extract.mirt(fit, "converged"), extract.mirt(fit, "secondordertest"))
  answers <- c(
    list(loglik = extract.mirt(fit, "logLik"), n_parameters = extract.mirt(fit, "nest")),
    parameters(fit, "par"),
    list(se = parameters(fit, "SE"), first_20 = scores(case, fit, data))
  )
  jsonlite::write_json(answers, paste0(name, ".json"), auto_unbox = TRUE, digits = 6, na = "null")
  message(name, ": ", extract.mirt(fit, "iterations"), " iterations")
}
