# Times the jobs that from_r.py lists in the working directory, and prints a CSV table.
friedman <- reformulate(paste0("x", 1:8), "f")
fitted <- partreg(y ~ x, data, equal_count(50))
estimates <- function(fit) cells(fit)$estimate

jobs <- list(
  cells = function() estimates(partreg(y ~ x, data, equal_count(50))),
  missing = function() estimates(partreg(y ~ gappy, data, equal_count(50))),
  controls = function() {
    estimates(partreg(y ~ x, data, equal_count(50), controls = ~ w1 + w2 + w3, cluster = firm))
  },
  weight = function() estimates(partreg(y ~ x, data, k_threshold(40000, function(y) 1 + abs(y)))),
  tree = function() estimates(partreg(friedman, data, tree(leaves = 64))),
  predict = function() predict(fitted, data),
  tapply = function() {
    cell <- cut(data$x, quantile(data$x, 0:50 / 50, type = 1), include.lowest = TRUE)
    errors <- tapply(data$y, cell, sd) / sqrt(tabulate(cell))
    cbind(tapply(data$y, cell, mean), errors)[, 1]
  },
  deep = function() {
    estimates(partreg(friedman, data, tree(max_depth = 6, min_leaf = 7, honest = FALSE)))
  },
  rpart = function() {
    control <- list(maxdepth = 6, cp = 0, xval = 0, maxcompete = 0, maxsurrogate = 0)
    nodes <- rpart::rpart(friedman, data, control = control)$frame
    nodes$yval[nodes$var == "<leaf>"]
  },
  centres = function() {
    cell_geometry(partreg(f ~ x1 + x2 + x3 + x4, data, voronoi(100, standardize = FALSE)))$risk
  },
  kmeans = function() {
    # With its defaults it stops early, and warns.
    set.seed(1)
    suppressWarnings(kmeans(data[paste0("x", 1:4)], 100))$tot.withinss / nrow(data)
  }
)

cat("job,seconds,answer\n")
for (name in readLines("jobs")) {
  times <- NULL
  # The first call warms up, unless it is so slow that warming cannot matter.
  while (sum(times[-1]) < 1 && sum(times) < 5) {
    times <- c(times, system.time(answer <- jobs[[name]](), gcFirst = FALSE)[["elapsed"]])
  }
  seconds <- median(if (length(times) > 1) times[-1] else times)
  cat(sprintf("%s,%g,%.17g\n", name, seconds, mean(abs(answer))))
}
