# Writes survey.csv and what mirt, TAM and survey make of it. Run it in this folder.
# Given the path of sirt's data.pirlsmissing as a CSV file, it writes pirls.json instead.
suppressMessages({library(mirt); library(TAM); library(survey)})
write <- function(x, name) jsonlite::write_json(x, name, digits = 6, auto_unbox = TRUE, na = "null")

in_groups <- function(data, group, equal = names(data), model = 1, ...) {
  multipleGroup(
    data, model, factor(group), invariance = c(equal, "free_means", "free_var"), verbose = FALSE,
    TOL = 1e-7, technical = list(NCYCLES = 20000), ...
  )
}
tight <- function(nodes = seq(-7, 7, 0.2)) {
  list(nodes = nodes, conv = 1e-6, convD = 1e-7, maxiter = 20000, Msteps = 10, progress = FALSE)
}
of_groups <- function(fit) {
  parts <- coef(fit, simplify = TRUE)
  list(
    loglik = extract.mirt(fit, "logLik"), n_parameters = extract.mirt(fit, "nest"),
    items = unname(parts[[1]]$items), means = unname(lapply(parts, function(p) unname(p$means))),
    covariances = unname(lapply(parts, function(p) unname(p$cov)))
  )
}
mean_squares <- function(fit) {
  found <- msq.itemfit(fit)$itemfit
  list(loglik = -fit$deviance / 2, infit = found$Infit, outfit = found$Outfit,
       rmsd = unname(as.matrix(IRT.itemfit(fit)$RMSD[-1])))
}
ratios <- function(data, group, anchors, tested, ...) {
  base <- in_groups(data, group, anchors, ...)
  sapply(tested, function(item) {
    tied <- in_groups(data, group, c(anchors, item), ...)
    2 * (extract.mirt(base, "logLik") - extract.mirt(tied, "logLik"))
  }, simplify = FALSE)
}

if (length(path <- commandArgs(trailingOnly = TRUE))) {
  pupils <- read.csv(path, na.strings = "9")
  items <- pupils[-(1:3)]
  weights <- pupils$studwgt / mean(pupils$studwgt)
  rasch <- tam.mml(items, group = pupils$country, pweights = weights, control = tight())
  anchors <- names(items)[c(3, 7, 10, 13, 17, 18, 25, 32)]
  write(list(
    mirt = of_groups(in_groups(items, pupils$country, survey.weights = weights)),
    rasch = c(mean_squares(rasch), list(beta = c(rasch$beta), variance = c(rasch$variance))),
    anchors = anchors,
    lr = ratios(items, pupils$country, anchors, names(items)[1:2], survey.weights = weights)
  ), "pirls.json")
  quit()
}

set.seed(16)
n <- 1200
persons <- data.frame(
  group = sample(c("a", "b", "c"), n, TRUE), weight = round(runif(n, 0.5, 4), 2),
  books = round(rnorm(n, 2), 1), sex = sample(c("f", "m"), n, TRUE),
  zone = rep(1:7, length.out = n), half = sample(0:1, n, TRUE)
)
level <- match(persons$group, c("a", "b", "c"))
first <- c(0, 0.5, -0.4)[level] + 0.3 * (persons$books - 2) + c(0.9, 1.1, 0.7)[level] * rnorm(n)
second <- 0.6 * first + 0.3 * (persons$sex == "m") + 0.8 * rnorm(n)
easiness <- outer(rep(1, n), seq(-1.5, 1.5, length.out = 12)) - 0.8 * outer(level == 2, 1:12 == 5)
binary <- 1 * (outer(first, runif(12, 0.8, 2)) + easiness + rlogis(12 * n) > 0)
latent <- outer(second, runif(6, 1, 2)) + rlogis(6 * n)
rated <- (latent > -1.3) + (latent > 0.2) + (latent > 1.6)
binary <- setNames(as.data.frame(binary), paste0("b", 1:12))
rated <- setNames(as.data.frame(rated), paste0("r", 1:6))
write.csv(cbind(persons, binary, rated), "survey.csv", row.names = FALSE, quote = FALSE)

weights <- persons$weight / mean(persons$weight)
covariates <- cbind(books = persons$books, male = persons$sex == "m")
shared <- in_groups(binary, persons$group, SE = TRUE)
errors <- lapply(coef(shared, printSE = TRUE), function(group) lapply(group, function(p) p["SE", ]))
anchors <- paste0("b", c(1, 4, 8, 11))
apart <- in_groups(binary, persons$group, anchors, SE = TRUE)
two <- mirt.model("F1 = 1-12\nF2 = 13-18\nCOV = F1*F2")
regression <- tam.mml.2pl(binary, Y = covariates, pweights = weights, control = tight(seq(-7, 9, 0.2)))
both <- tam.mml(
  cbind(binary, rated), Q = cbind(rep(1:0, c(12, 6)), rep(0:1, c(12, 6))), Y = covariates,
  control = tight(seq(-6, 8, 0.35))
)
s_x2 <- function(data) as.list(itemfit(mirt(data, 1, TOL = 1e-7, verbose = FALSE))[2:3])

# Fay's replicates from a Hadamard matrix of order 8, and the jackknife that drops a zone.
signs <- 2 * hadamard(7)[, 2:8] - 1
fay <- weights * (1 + 0.5 * t(signs)[persons$zone, ] * (2 * persons$half - 1))
write.csv(signs, "signs.csv", row.names = FALSE, quote = FALSE)
designs <- list(
  fay = svrepdesign(data = persons, repweights = fay, weights = weights, type = "Fay", rho = 0.5, mse = TRUE),
  jackknife = as.svrepdesign(svydesign(~zone, weights = weights, data = persons), "JK1", mse = TRUE)
)
replicated <- function(design) unname(SE(withReplicates(design, function(w, data) {
  fit <- tam.mml(binary, Y = covariates, pweights = pmax(w, 1e-9), control = tight(seq(-7, 9, 0.25)))
  c(fit$beta[-1], fit$xsi$xsi)
})))

write(list(
  groups = c(of_groups(shared), list(
    item_errors = unname(t(sapply(errors[[1]][1:12], function(p) p[1:2]))),
    group_errors = unname(t(sapply(errors[-1], function(group) group$GroupPars))),
    m2 = M2(shared)$M2
  )),
  weighted = of_groups(in_groups(binary, persons$group, survey.weights = weights)),
  correlated = of_groups(in_groups(cbind(binary, rated), persons$group, model = two)),
  anchors = anchors,
  lr = ratios(binary, persons$group, anchors, c("b2", "b5", "b12")),
  wald = DIF(apart, c("a1", "d"), items2test = c(2, 5, 12), Wald = TRUE)$W,
  regression = list(
    loglik = -regression$deviance / 2, beta = regression$beta[-1], slopes = regression$B[, 2, 1],
    intercepts = -regression$xsi$xsi
  ),
  two_regressions = list(loglik = -both$deviance / 2, beta = unname(both$beta[-1, ]), covariance = both$variance),
  mean_squares = mean_squares(tam.mml(binary, control = tight())),
  partial_credit = mean_squares(tam.mml(rated, control = tight())),
  s_x2 = list(binary = s_x2(binary), rated = s_x2(rated)),
  replicates = lapply(designs, replicated)
), "survey.json")
