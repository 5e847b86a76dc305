test_that("NA of every type stays missing", {
  day <- as.Date("2020-01-01") + people$age
  columns <- list(
    people$x, people$age, people$x > 0.5, factor(people$g), people$g, day,
    as.POSIXct(day, tz = "Asia/Tokyo"), as.difftime(people$age, units = "hours")
  )
  for (column in columns) {
    data <- data.frame(y = people$y, v = replace(column, 2, NA))
    expect_no_warning(fit <- partreg(y ~ v, data, na.action = na.exclude))
    expect_identical(nobs(fit), nrow(data) - 1L)
    expect_identical(coef(fit), coef(partreg(y ~ v, data[-2, ])))
    expect_identical(which(is.na(predict(fit, data))), c("2" = 2L))
    expect_identical(predict(fit, data[2, ], type = "cell"), c("2" = NA_integer_))
    expect_identical(predict(fit, data.frame(v = NA)), c("1" = NA_real_))
    expect_length(predict(fit, data[0, ]), 0)
  }
})

test_that("dates stay dates, in their zone", {
  data <- data.frame(y = 1:6, day = as.Date("2021-03-01") + 0:5)
  data$time <- as.POSIXct("2021-03-01 09:00", tz = "America/New_York") + 3600 * 0:5
  daily <- cells(partreg(y ~ day, data, edges(as.Date("2021-03-03"))))
  expect_identical(daily$rule[1], "day <= 2021-03-03")
  expect_equal(daily$day_mean, data$day[c(2, 5)])
  hourly <- cells(partreg(y ~ time, data, equal_count(2)))
  expect_identical(hourly$rule[1], "time <= 2021-03-01 11:30 EST")
  expect_equal(hourly$time_mean, data$time[c(2, 5)])
  width <- as.difftime(2, units = "hours")
  expect_identical(cells(partreg(y ~ time, data, cubic(width)))$n, rep(2L, 3))
})

test_that("names and levels are text, whatever they hold", {
  names <- c("gr\u00f6\u00dfe", "a`b", "x) + stop('no'", "\u5e74\u9f62\\", "{y} %s \"")
  levels <- c(iconv("caf\u00e9", "UTF-8", "latin1"), "<b>]:[T.", "\U1F600")
  data <- people[c("y", "x", "g", "firm", "w")]
  data$g <- factor(data$g, labels = levels)
  names(data) <- names
  symbols <- lapply(names, as.name)
  fit <- eval(bquote(partreg(
    .(symbols[[1]]) ~ .(symbols[[2]]), data, thirds,
    controls = ~ .(symbols[[3]]), cluster = names[4], weights = .(symbols[[5]])
  )))
  peer <- partreg(y ~ x, people, thirds, controls = ~g, cluster = firm, weights = w)
  expect_equal(predict(fit, data), predict(peer, people))
  expect_equal(unname(vcov(fit)), unname(vcov(peer)))
  expect_named(coef(fit)[c(1, 5)], c("a`b <= 0.3", paste0("`", names[3], "`", levels[3])))
  expect_identical(summary(fit)$facts[["Dep. Variable"]], names[1])
  expect_match(summary(fit)$notes, names[4], fixed = TRUE, all = FALSE)
  expect_identical(nrow(conditions_path(fit, 200)), 1L)
  expect_identical(cells(partreg(y ~ g, list(y = people$y, g = data[[3]])))$g_mean, levels)
})

test_that("cells are numbered from 1, and ties share one", {
  fit <- partreg(y ~ x, data.frame(y = 1:10, x = c(0, 0, 0, 1, 1, 2, 2, 3, 3, 4)), equal_count(5))
  expect_identical(cells(fit)[c("cell", "n")], data.frame(cell = 1:5, n = c(3L, 2L, 2L, 2L, 1L)))
  expect_identical(unname(predict(fit, type = "cell")), rep(1:5, cells(fit)$n))
  expect_identical(unique(cell_quantiles(fit)$cell), 1:5)
  expect_identical(cell_geometry(fit)$edges, c(0.5, 1.5, 2.5, 3.5))
  expect_equal(cell_geometry(partreg(y ~ x + z, people, cubic(c(0.5, 2))))$width, c(0.5, 2))
  centres <- partreg(y ~ x + z, people, voronoi(3))
  places <- setNames(as.data.frame(cell_geometry(centres)$centers), c("x", "z"))
  expect_identical(unname(predict(centres, places, type = "cell")), 1:3)
})

test_that("Python's errors are conditions with a message and no traceback", {
  error <- expect_error(equal_count(0), class = "partreg_error")
  expect_identical(conditionMessage(error), "cells must be at least 1, not 0")
  expect_refusal(partreg(y ~ x, people, thirds, controls = ~g, at = list(g = "z")), "level 'z'")
  expect_refusal(partreg(y ~ log(x), data.frame(y = 1:3, x = 0:2)), "log(x) is infinite in 1 row")
  expect_refusal(partreg(y ~ x, data.frame(y = 1:2, x = c("1,5", "2,0"))), "write factor(x)")
  expect_refusal(partreg(y ~ x, people[0, ]), "no rows")
  expect_refusal(partreg(y ~ x, transform(people, x = NA_real_)), "x is missing")
  expect_refusal(partreg(y ~ x, people, weights = -w), "must not be negative")
  expect_refusal(partreg(g ~ x, people), "'g' must hold numbers")
  expect_refusal(partreg(y ~ x, people, k_threshold(9, function(y) stop("mine"))), "failed: mine")
})

test_that("R refuses what it cannot send", {
  expect_refusal(partreg(y ~ x * z, people), "x:z is an interaction")
  expect_refusal(partreg(y ~ poly(x, 2), people), "use degree")
  expect_refusal(partreg(y ~ x | firm, people), "absorb =")
  expect_refusal(partreg(y ~ 1, people), "needs a predictor")
  expect_refusal(partreg(~x, people), "needs a response")
  expect_refusal(partreg(y ~ x + offset(z), people), "exposure")
  expect_refusal(partreg(y ~ x, people, 20), "equal_count(20)")
  expect_refusal(partreg(y ~ x, people, weights = 1:2), "weights has 2 values")
  expect_refusal(partreg(y ~ x, people, by = ~ g + firm), "by takes at most 1")
  expect_refusal(partreg(y ~ x, people, controls = ~z, at = list(age = 1)), "at names 'age'")
  expect_refusal(partreg(y ~ I(x + 1i), people), "complex")
  expect_error(partreg(y ~ ex, people), "'ex' not found")
  expect_refusal(confint(partreg(y ~ x, people), level = 95), "level must be")
})

test_that("Python's warnings are warnings", {
  stalled <- update(stable_sequence(0.01, "stopping"), people$x, people$y)
  expect_warning(value <- predict(stalled, 0.5), "has stalled", class = "partreg_warning")
  expect_length(value, 1)
  expect_identical(stalled$stopping_times[1], 1L)
})

test_that("a fit leaves R's generator and the data alone", {
  data <- with_gaps(people)
  set.seed(1)
  before <- serialize(list(data, .Random.seed), NULL)
  conf_band(partreg(y ~ x, data, weights = w, controls = ~g))
  expect_identical(serialize(list(data, .Random.seed), NULL), before)
})

test_that("counts too long for a double keep their digits", {
  expect_identical(partitioning_number(interval_family(3), 4:5), c(7, 11))
  huge <- interval_family(20001)
  expect_identical(partitioning_number(huge, 20001), Inf)
  expect_identical(nchar(partitioning_number(huge, 20001, digits = TRUE)), 6021L)
  expect_identical(partitioning_number(interval_family(65), 65, TRUE), "18446744073709551616")
  expect_equal(log_partitioning_bound(tree_family(4, 2), 1e12), 6 * log(1e12))
  expect_equal(log_partitioning_bound(voronoi_family(1, 1), 10), 0)
  expect_identical(c(cell_count(cube_family(c(1, 1))), cell_count(cube_family(1), 1.25)), c(Inf, 4))
  functions <- piecewise(fixed_family(2), covering = function(epsilon) 3 / epsilon)
  expect_equal(log_covering_bound(functions, 10, 0.5), 2 * log(6))
  expect_output(print(functions), "Piecewise(family = Fixed(k = 2)", fixed = TRUE)
  needed <- sample_size(functions, t = 0.2)
  expect_identical(deviation_bound(functions, needed - 1:0, t = 0.2) <= 0.05, c(FALSE, TRUE))
})
