in_new_process <- function(objects, code) {
  files <- c(tempfile(), tempfile(), tempfile(fileext = ".R"))
  saveRDS(objects, files[1])
  script <- bquote({
    library(partreg)
    files <- commandArgs(TRUE)
    saveRDS(with(readRDS(files[1]), .(code)), files[2])
  })
  writeLines(deparse(script), files[3])
  expect_identical(system2(file.path(R.home("bin"), "Rscript"), files[c(3, 1, 2)]), 0L)
  readRDS(files[2])
}

test_that("readRDS() in a new process gives working fits", {
  shift <- 2
  stretch <- function(x) 3 * x
  calls <- 0
  drifting <- function(y) {
    calls <<- calls + 1
    abs(y) + calls
  }
  objects <- list(
    fits = list(
      partreg(y ~ stretch(x + shift), with_gaps(people), weights = w, cluster = ~firm),
      partreg(y ~ x + z, people, tree(leaves = 4)),
      partreg(y ~ x + z, people, optimal_tree(max_depth = 2)),
      partreg(y ~ x, people, k_threshold(200, drifting)),
      partreg(y ~ x, people, thirds, by = g)
    ),
    stream = update(stable_sequence(function(i) 4 + i), people$x, people$y),
    new = people[1:3, ]
  )
  code <- quote(list(
    lapply(fits, predict, new, interval = "prediction"), lapply(fits, residuals),
    lapply(fits, quantile, 0.5, new), conf_band(fits[[1]]), cells(update(stream, 0.5, 1))
  ))
  # The new process goes through reticulate, where a band can differ from rpy2's in its last bit.
  expect_equal(in_new_process(objects, code), eval(code, objects), tolerance = 1e-12)
})

test_that("a saved fit does not take the caller's variables along", {
  make <- function(ballast) {
    force(ballast)
    fit <- partreg(y ~ x, people, thirds, controls = ~ log(age), cluster = ~firm)
    length(serialize(update(fit, . ~ z), NULL))
  }
  expect_identical(make(numeric(1e6)), make(0))
})

test_that("a saved fit holds no column that its model does not use", {
  big <- cbind(people, unused = "a private value")
  twice <- function(v) 2 * v
  steps <- function(v, n) if (n) steps(twice(v), n - 1) else v - mean(big$x)
  floored <- (function(big, ...) function(v) pmax(v, ...))(big, 0.2)
  family <- (function(big) binomial())(big)
  fits <- list(
    do.call(partreg, list(y ~ x, big, subset = quote(age > 30), cluster = "firm")),
    do.call("partreg", list(y > 0 ~ x, list2env(big), family = family, controls = ~g)),
    partreg(y ~ steps(floored(x), 2), big), partreg(y ~ I(x - mean(big$x)), big[1:99, ]),
    partreg(y ~ x, big, k_threshold(99, function(y) twice(1 + abs(y)))),
    do.call(partreg, list(y ~ x, big, k_threshold(99, function(y) twice(1 + abs(y)))))
  )
  for (fit in c(fits, list(summary(fits[[1]]), stable_sequence(twice)))) {
    expect_length(grepRaw("a private value", serialize(fit, NULL), fixed = TRUE), 0)
  }
  for (fit in fits) {
    copy <- unserialize(serialize(fit, NULL))
    expect_equal(predict(copy, big[1:3, ]), predict(fit, big[1:3, ]))
    expect_equal(coef(update(copy)), coef(fit))
  }
})

test_that("a saved fit is not fitted again", {
  fit <- partreg(y ~ x, people, k_threshold(200, function(y) 1 + stats::runif(length(y))))
  expected <- list(cells(fit), conf_band(fit), residuals(fit))
  saved <- serialize(fit, NULL)
  rm(fit)
  gc()
  fit <- unserialize(saved)
  expect_identical(list(cells(fit), conf_band(fit), residuals(fit)), expected)
})

test_that("a saved fit holds each column once", {
  data <- with_gaps(people[rep(1:600, 5), ])
  data$g <- factor(data$g)
  for (rows in list(data, na.omit(data))) {
    fits <- list(
      partreg(y ~ x + z, rows, tree(leaves = 3), controls = ~ age + g),
      partreg(y ~ x, rows, thirds, controls = ~ z + age, by = g)
    )
    for (fit in fits) {
      y <- fit$source$frame$y[fit$source$frame$g %in% "a" | is.null(fit$by)][100:110]
      # Python's file has the machine's order of bytes, and R's the other.
      expect_length(grepRaw(writeBin(y, raw()), serialize(fit, NULL), fixed = TRUE), 0)
      copy <- reopened(fit)
      expect_identical(list(residuals(copy), logLik(copy)), list(residuals(fit), logLik(fit)))
    }
  }
  copy <- reopened(fit)
  copy$source$frame$y[1] <- 100
  expect_refusal(cells(copy), "y has changed")
})

test_that("long columns cross as short ones do", {
  data <- with_gaps(transform(people, flag = z > 0, level = factor(firm %% 3)))
  short <- partreg(y ~ x, data, thirds, controls = ~ age + g + flag + level)
  long <- update(short, data = data[rep(1:600, 20), ])
  gc()
  expect_equal(coef(long), coef(short))
})

test_that("mclapply() works after a fit, and its fits work in the parent", {
  # Enough rows to have used the threads, which a fork does not inherit.
  data <- data.frame(x = rep(people$x, 400), y = rep(people$y, 400))
  first <- partreg(y ~ x, data, equal_count(2))
  work <- function(k) list(partreg(y ~ x, data, equal_count(k)), cells(first))
  forked <- parallel::mclapply(3:4, work, mc.cores = 2)
  expect_identical(cells(forked[[2]][[1]]), cells(work(4)[[1]]))
  expect_identical(forked[[1]][[2]], cells(first))
})

test_that("partreg's own file holds a fit or a sequence", {
  file <- tempfile()
  fit <- partreg(y ~ x, people, thirds)
  write_partreg(fit, file)
  expect_equal(cells(read_partreg(file)), cells(fit))
  expect_refusal(residuals(read_partreg(file)), "keep_data")
  write_partreg(fit, file, keep_data = TRUE)
  expect_equal(residuals(read_partreg(file)), residuals(fit))
  bound <- function(i) 4 + i
  stream <- update(stable_sequence(bound), people$x, people$y)
  write_partreg(stream, file)
  expect_identical(cells(update(read_partreg(file, bound), 1, 2)), cells(update(stream, 1, 2)))
})

test_that("reticulate takes fits both ways, and rpy2 names its own functions", {
  fit <- partreg(y ~ x, people, thirds)
  if (inside_python) {
    expect_refusal(as_python(fit), "r_bridge.to_python()")
  } else {
    expect_identical(reticulate::py_to_r(as_python(fit)$nobs), nobs(fit))
    expect_identical(predict(from_python(as_python(fit)), people), predict(fit, people))
    expect_identical(from_python(as_python(people)), people)
    made <- reticulate::import("partreg", convert = FALSE)$fit("y ~ x", as_python(people))
    expect_equal(coef(from_python(made)), coef(partreg(y ~ x, people)))
  }
})
