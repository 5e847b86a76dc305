test_that("every rule gives Python's cells", {
  line <- list(
    automatic = NULL,
    equal_count = equal_count(7, breaks = 0.5),
    k_spacing = k_spacing(90),
    k_threshold = k_threshold(150, function(y) 1 + abs(y)),
    edges = edges(c(0.2, 0.6), closed = "left"),
    dyadic = dyadic(variation = function(i) 4 + i)
  )
  plane <- list(
    gessaman = gessaman(c(2, 3), function(y) if (y > 0) 2 else 1),
    cubic = cubic(c(0.5, 2), offset = 0.1),
    voronoi = voronoi(5, standardize = FALSE, effort = "low"),
    tree = tree(leaves = 5, min_leaf = 20),
    optimal_tree = optimal_tree(max_depth = 2, thresholds = 8)
  )
  numbers <- c("cell", "n", "estimate", "se")
  for (name in names(line)) {
    expect_python(cells(partreg(y ~ x, people, line[[name]]))[numbers], name)
  }
  for (name in names(plane)) {
    expect_python(cells(partreg(y ~ x + z, people, plane[[name]]))[numbers], name)
  }
  expect_python(cells(partreg(y ~ g, people, level_cells()))[numbers], "levels")
})

test_that("every option gives Python's coefficients and errors", {
  base <- partreg(y ~ x, people, equal_count(4))
  fits <- list(
    spline = update(base, degree = 2, smoothness = 2, partition = NULL, deriv = 1),
    controls = update(base, controls = ~ log(age) + g, at = list(age = 40), weights = w),
    absorb = update(base, absorb = ~ firm + g, cluster = ~ firm + year),
    hac = update(base, cov_type = "HAC", maxlags = 2, time = year),
    logit = update(base, y > 0 ~ ., family = binomial, cluster = "firm"),
    poisson = update(base, count ~ ., family = poisson(), exposure = w),
    absorbed_poisson = update(base, count ~ ., family = poisson(), absorb = ~firm),
    median = update(base, quantile = 0.5),
    seeded = update(base, partition = tree(leaves = 3), seed = 5)
  )
  for (name in names(fits)) expect_python(coef(summary(fits[[name]]))[, 1:2], name)
  grouped <- update(base, by = g, shared_cells = TRUE)
  expect_python(cells(grouped)[c("estimate", "se")], "by")
  expect_python(test_groups(grouped)[c("statistic", "p.value")], "compare")
  expect_python(difference_band(grouped, "c", "a", level = 0.9), "difference")
  steep <- update(base, degree = 1, truncate = 0.5, empty = "zero", partition = edges(c(0.5, 2)))
  expect_python(predict(steep, data.frame(x = c(0.1, 0.9, 3))), "clipped")
})

test_that("every result equals Python's", {
  fit <- partreg(y ~ x, people, equal_count(6), degree = 1)
  new <- data.frame(x = c(0.1, 0.55, 2))
  expect_python(vcov(fit), "vcov")
  expect_python(confint(fit, level = 0.9), "confint")
  expect_python(cbind(fitted(fit), residuals(fit)), "fitted")
  expect_python(predict(fit, new, interval = "confidence", level = 0.9), "confidence")
  expect_python(predict(fit, new, interval = "prediction"), "prediction")
  expect_python(predict(fit, new, se.fit = TRUE, deriv = 1)[1:2] |> list2DF(), "slope")
  expect_python(predict(fit, new, smooth = TRUE), "smooth")
  expect_python(quantile(fit, c(0.1, 0.9), new), "quantile")
  expect_python(cdf(fit, c(0, 1), new), "cdf")
  expect_python(cell_quantiles(fit, 0.3, level = 0.8)[-1], "cell_quantiles")
  expect_python(diagnostics(fit)[c("resid_sd", "lack_of_fit_p")], "diagnostics")
  expect_python(conf_band(fit, 0.9), "band")
  expect_python(test_shape(fit, "concave")[c("statistic", "p.value")], "shape")
  expect_python(test_polynomial(fit, 3)[c("statistic", "p.value")], "polynomial")
  expect_python(test_linear(fit, names(coef(fit))[2:3], 1)[c("statistic", "p.value")], "wald")
  expect_python(conditions(fit, 0.1)[c("complexity_per_row", "wide_share")], "conditions")
  path <- conditions_path(fit, c(100, 400), function(n) k_spacing(sqrt(n)))
  expect_python(path, "path")
})

test_that("a stable sequence equals Python's, in any batches", {
  start <- stable_sequence(function(i) 4 + i)
  halves <- lapply(split(people, people$year > 2010), function(d) update(start, d$x, d$y))
  whole <- update(halves[[1]], people$x[people$year > 2010], people$y[people$year > 2010])
  expect_python(cells(whole)[c("n", "estimate")], "sequence")
  expect_equal(cells(merge(halves[[1]], halves[[2]])), whole$cells)
  expect_python(discrepancy(halves[[1]], halves[[2]])$discrepancy, "discrepancy")
  expect_identical(c(nobs(start), nobs(whole)), c(0L, nrow(people)))
  expect_identical(cells(whole)$cell[1], 1L)
  expect_identical(diagnostics(whole)$level[diagnostics(whole)$chosen], whole$level)
})

test_that("a file from Python is a fit in R", {
  fit <- read_partreg(file.path(shared, "fit.partreg"))
  expect_python(predict(fit, people[1:5, ]), "saved")
  expect_output(print(summary(fit)), "np.log(age)", fixed = TRUE)
  expect_refusal(update(fit), "no call to update")
})
