# Writes answers.txt, which the tests read. Run it in this folder: Rscript answers.R
library(MASS)
suppressMessages(library(mclust))

lines <- character()
record <- function(name, values) {
  lines <<- c(lines, paste(name, paste(sprintf("%.12g", values), collapse = " ")))
}

for (name in c("iris", "wine")) {
  table <- read.csv(file.path("..", "..", "examples", paste0(name, ".csv")))
  X <- as.matrix(Filter(is.numeric, table))
  y <- Filter(is.character, table)[[1]]
  y <- factor(y, unique(y))
  for (rule in c("lda", "qda")) {
    fit <- get(rule)
    record(paste0(name, ".", rule), t(predict(fit(X, y))$posterior))
    record(paste0(name, ".", rule, ".cv"), t(fit(X, y, prior = c(.2, .3, .5), CV = TRUE)$posterior))
  }
  record(paste0(name, ".variates"), t(predict(lda(X, y))$x))
  for (model in c("VVV", "EEE", "VVI", "VII")) {
    record(paste0(name, ".", model), sapply(2:3, function(k) Mclust(X, k, model, verbose = FALSE)$loglik))
  }
}
writeLines(lines, "answers.txt")
