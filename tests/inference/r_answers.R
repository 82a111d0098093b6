# Writes r_answers.json, from R's own manova, anova, cancor and MASS::lda.
#   Rscript tests/inference/r_answers.R FOLDER_WITH_fish.csv
# Needs the MASS and jsonlite packages. Rows with a missing value are left out.
library(MASS)

wilks <- function(X, y) {
  if (ncol(X) == 0) return(1)
  det(crossprod(resid(lm(X ~ y)))) / det(crossprod(resid(lm(X ~ 1))))
}

# The analysis of covariance of column j on the classes, given the columns in `given`.
partial <- function(X, y, j, given) {
  others <- cbind(1, X[, given, drop = FALSE])
  table <- anova(lm(X[, j] ~ others - 1), lm(X[, j] ~ others + y - 1))
  list(r_squared = table[2, "Sum of Sq"] / table[1, "RSS"], f = table[2, "F"],
       df2 = table[2, "Res.Df"], p = table[2, "Pr(>F)"])
}

forward <- function(X, y) {
  chosen <- integer(0)
  steps <- list()
  while (length(chosen) < ncol(X)) {
    rest <- setdiff(seq_len(ncol(X)), chosen)
    j <- rest[which.min(sapply(rest, function(j) wilks(X[, c(chosen, j), drop = FALSE], y)))]
    test <- partial(X, y, j, chosen)
    chosen <- c(chosen, j)
    steps[[length(chosen)]] <- c(test, column = j - 1, wilks = wilks(X[, chosen, drop = FALSE], y))
  }
  steps
}

answers <- function(X, y) {
  X <- unname(as.matrix(X))
  y <- factor(y)
  columns <- seq_len(ncol(X))
  fit <- manova(X ~ y)
  kinds <- c(wilks = "Wilks", pillai = "Pillai", hotelling_lawley = "Hotelling-Lawley", roy = "Roy")
  rule <- lda(X, y)
  scores <- predict(rule)$x
  within <- resid(fit)
  pooled <- crossprod(within) / fit$df.residual
  pair <- y %in% levels(y)[1:2]
  list(
    tests = lapply(kinds, function(kind) unname(summary(fit, test = kind)$stats[1, 2:6])),
    one_way = lapply(columns, function(j) partial(X, y, j, integer(0))),
    contributions = lapply(columns, function(j) partial(X, y, j, -j)),
    tolerance = sapply(columns, function(j) 1 - summary(lm(within[, j] ~ within[, -j]))$r.squared),
    means = rule$means,
    spreads = apply(X, 2, function(x) tapply(x, y, sd)),
    pooled_spread = sqrt(diag(pooled)),
    distances = apply(rule$means, 1, function(m) mahalanobis(rule$means, m, pooled)),
    correlations = cancor(X, model.matrix(~y)[, -1])$cor,
    raw = rule$scaling,
    structure = cor(within, resid(lm(scores ~ y))),
    total_structure = cor(X, scores),
    between_structure = cor(fitted(fit), fitted(lm(scores ~ y))),
    class_means = predict(rule, rule$means)$x,
    log_determinants = unname(sapply(split(as.data.frame(X), y), function(x) log(abs(det(cov(x)))))),
    two_classes = unname(summary(manova(X[pair, ] ~ factor(y[pair])))$stats[1, 3:6]),
    forward = forward(X, y)
  )
}

fish <- na.omit(read.csv(file.path(commandArgs(TRUE)[1], "fish.csv")))
# The file has height and width as percentages of Length3; SAS's example turns them into lengths.
fish[c("Height", "Width")] <- fish[c("Height", "Width")] * fish$Length3 / 100
wine <- read.csv("examples/wine.csv")
flowers <- read.csv("examples/iris.csv")
all <- list(iris = answers(flowers[1:4], flowers[[5]]), wine = answers(wine[1:13], wine[[14]]),
            fish = answers(fish[1:6], fish$Species))
jsonlite::write_json(all, "tests/inference/r_answers.json", digits = I(12), auto_unbox = TRUE)
