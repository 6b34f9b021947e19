# Writes replications.csv and R's ANOVA tables of it. Run it in this folder; it needs car.
options(contrasts = c("contr.sum", "contr.poly"))
set.seed(1)

units <- expand.grid(rep = 1:7, size = c(10, 20, 40), shape = c("flat", "steep"))
units$x <- round(rnorm(nrow(units)), 3)
units$shared <- rnorm(nrow(units))
rows <- merge(units, data.frame(method = c("a", "b", "c")))
rows$y <- with(rows, round(
  size / 40 + 0.5 * x + shared + (method == "b") * (shape == "steep") +
    rnorm(nrow(rows), sd = ifelse(method == "c", 1.5, 0.5)), 3
))
write.csv(rows[c("size", "shape", "rep", "method", "x", "y")], "replications.csv", row.names = FALSE)

rows <- transform(rows, size = factor(size), method = factor(method))
rows$unit <- with(rows, interaction(rep, size, shape))
rows$draw <- with(rows, interaction(rep, shape))
uneven <- droplevels(subset(rows, !(size == 10 & rep > 4) & !(shape == "flat" & rep == 1)))

strata <- function(case, fit) do.call(rbind, lapply(summary(fit), function(stratum) {
  table <- stratum[[1]]
  data.frame(case, term = trimws(rownames(table)), sum_sq = table$`Sum Sq`, df = table$Df,
             F = table$`F value`, p = table$`Pr(>F)`, p_gg = NA)
}))

marginal <- function(case, type) {
  wide <- reshape(uneven[c("unit", "size", "shape", "method", "y")], direction = "wide",
                  idvar = c("unit", "size", "shape"), timevar = "method")
  tests <- summary(car::Anova(
    lm(cbind(y.a, y.b, y.c) ~ size * shape, wide), type = type,
    idata = data.frame(method = factor(c("a", "b", "c"))), idesign = ~method
  ), multivariate = FALSE)
  table <- unclass(tests$univariate.tests)[-1, ]
  corrected <- unclass(tests$pval.adjustments)[, "Pr(>F[GG])"]
  data.frame(case, term = rownames(table), sum_sq = table[, "Sum Sq"], df = table[, "num Df"],
             F = table[, "F value"], p = table[, "Pr(>F)"], p_gg = unname(corrected[rownames(table)]))
}

write.csv(rbind(
  strata("balanced", aov(y ~ size * shape * method + Error(unit / method), rows)),
  strata("unbalanced", aov(y ~ size * shape * method + Error(unit / method), uneven)),
  strata("covariate", aov(y ~ size + x + method + size:method + Error(unit / method), uneven)),
  strata("common", aov(y ~ size * shape * method + Error(draw / (size * method)), rows)),
  marginal("type 2", 2),
  marginal("type 3", 3)
), "tables.csv", row.names = FALSE, na = "")
