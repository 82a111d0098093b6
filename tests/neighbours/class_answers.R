# Writes class_answers.csv: seeded rows with no ties, and what class::knn and knn.cv make of them.
library(class)
set.seed(1)
y <- rep(0:1, 60)
X <- round(matrix(rnorm(360), 120) + y, 6)
table <- data.frame(x = X, y = y)
for (k in c(1, 3, 7)) {
  second <- function(answer) round(k * ifelse(answer == 1, attr(answer, "prob"), 1 - attr(answer, "prob")))
  table[[paste0("knn", k)]] <- second(knn(X[1:80, ], X, factor(y[1:80]), k, prob = TRUE))
  table[[paste0("cv", k)]] <- second(knn.cv(X, factor(y), k, prob = TRUE))
}
write.csv(table, "class_answers.csv", row.names = FALSE, quote = FALSE)
