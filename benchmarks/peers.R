# Times one R peer on the data that speed.py wrote. Prints the seconds, then any figures to compare.
args <- commandArgs(TRUE)
job <- args[1]; n <- as.integer(args[3]); p <- as.integer(args[4]); setting <- as.numeric(args[-(1:4)])
read <- function(name, count) readBin(file.path(args[2], name), "double", count)
X <- matrix(read("X", n * p), n, p, dimnames = list(NULL, paste0("x", 1:p))); y <- read("y", n)

best_time <- function(f) {
  best <- Inf; spent <- 0
  for (k in 1:7) {
    start <- Sys.time(); value <- f(); took <- as.numeric(Sys.time() - start, units = "secs")
    best <- min(best, took); spent <- spent + took
    if (spent > 1.5) break
  }
  list(seconds = best, value = value)
}

if (job == "glmnet") {
  suppressMessages(library(glmnet))
  invisible(cv.glmnet(matrix(rnorm(200), 50), rnorm(50)))
  lambda <- read("alphas", 100); folds <- read("folds", n) + 1
  run <- best_time(function() cv.glmnet(X, y, alpha = setting[1], lambda = lambda, foldid = folds))
  writeBin(as.vector(as.matrix(run$value$glmnet.fit$beta)), file.path(args[2], "path"))
  cat(run$seconds)
} else if (job == "ranger") {
  suppressMessages(library(ranger))
  run <- best_time(function() ranger(x = X, y = y, num.trees = setting[1], mtry = setting[2], min.node.size = 1,
                                     num.threads = 1, oob.error = FALSE, verbose = FALSE))
  test <- matrix(read("X_test", n * p), n, p, dimnames = dimnames(X))
  predicted <- best_time(function() predict(run$value, test, num.threads = 1, verbose = FALSE)$predictions)
  cat(run$seconds, predicted$seconds, mean((predicted$value - read("y_test", n))^2))
} else {
  library(leaps)
  run <- best_time(function() regsubsets(X, y, nvmax = p, really.big = TRUE))
  cat(run$seconds, format(sum(summary(run$value)$rss), digits = 15))
}
