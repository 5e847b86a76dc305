withr::local_package("ggplot2")

rows <- transform(people, late = year > 2010, day = as.Date("2020-01-01") + age, d = z > 0)
rows$time <- as.POSIXct("2020-01-01", tz = "Europe/Paris") + 3600 * rows$age
of <- function(...) ggplot(rows, aes(...))

# `sign` is -1 on a reversed scale of y.
expect_cells <- function(picture, fit, sign = 1) {
  dots <- subset(layer_data(picture), layer == "dots")
  limits <- sign * if (sign > 0) dots[c("ymin", "ymax")] else dots[c("ymax", "ymin")]
  drawn <- cbind(sign * dots$y, limits, dots$n)
  wanted <- cells(fit)[c("estimate", "ci_lower", "ci_upper", "n")]
  expect_equal(drawn[order(drawn[[1]]), ], wanted[order(wanted[[1]]), ], ignore_attr = TRUE)
}

test_that("geom_partreg() draws the fit of each group in each panel", {
  withr::local_pdf(NULL)
  data <- transform(with_gaps(people)[-11, ], late = year > 2010, day = as.Date("2020-01-01") + age)
  picture <- ggplot(data, aes(day, count + 1, colour = g, weight = w)) + facet_wrap(~late) +
    scale_y_log10() + geom_partreg(partition = equal_count(3), controls = ~x, level = 0.9)
  expect_warning(built <- ggplot_build(picture), "Removed 1 row")
  expect_no_warning(ggplot_gtable(built))
  drawn <- split(subset(built$data[[1]], PANEL == 2 & group == 2), ~layer)
  fit <- partreg(
    log10(count + 1) ~ as.double(day), data, equal_count(3),
    weights = w, controls = ~x, by = paste(late, g)
  )
  wanted <- split(plot_data(fit$groups[["TRUE b"]], level = 0.9), ~layer)
  expect_equal(
    lapply(drawn, `[`, c("x", "y", "ymin", "ymax")),
    lapply(wanted, `[`, c("x", "estimate", "lower", "upper")),
    ignore_attr = TRUE
  )
  expect_equal(nrow(subset(built$data[[1]], layer == "dots")), 18)
})

test_that("geom_partreg() gives the means of a discrete x, and refuses a discrete y", {
  means <- layer_data(ggplot(people, aes(g, y)) + geom_partreg())
  expect_equal(means$y, as.vector(tapply(people$y, people$g, mean)))
  expect_error(layer_data(ggplot(people, aes(x, y > 0)) + geom_partreg()), "must be numeric")
  expect_refusal(geom_partreg(by = ~g), "has no by")
})

test_that("a group that cannot be fitted leaves the others in the plot", {
  data <- transform(people, g = c("lone", rep("rest", 599)))
  picture <- ggplot(data, aes(x, y, colour = g)) + geom_partreg(partition = tree(3), band = FALSE)
  expect_warning(drawn <- layer_data(picture), "left out a group of 1 row")
  rest <- partreg(y ~ x, people[-1, ], tree(3))
  expect_equal(drawn$y[drawn$layer == "dots"], cells(rest)$estimate)
  adjusted <- ggplot(data, aes(x, y, colour = g)) +
    geom_partreg(partition = tree(3), controls = ~z, band = FALSE)
  expect_warning(drawn <- layer_data(adjusted), "group of 1 row: an honest split")
  rest <- partreg(y ~ x, data, tree(3), controls = ~z, by = g)
  expect_equal(drawn$y[drawn$layer == "dots"], cells(rest)$estimate)
})

test_that("a discrete x is one predictor, adjusted for the controls", {
  data <- transform(people, z = z + 3 * (g == "b"))
  adjusted <- unname(coef(lm(y ~ 0 + g + I(z - mean(z)), data))[1:3])
  for (mapping in list(aes(g, y), aes(g, y, colour = g), aes(g, y, group = 1))) {
    expect_equal(layer_data(ggplot(data, mapping) + geom_partreg(controls = ~z))$y, adjusted)
  }
  coloured <- of(g, y, colour = g) + geom_partreg(partition = level_cells(), cluster = "firm") +
    scale_colour_manual(values = c(a = "red", b = "green", c = "blue"))
  expect_identical(layer_data(coloured)$colour, c("red", "green", "blue"))
  expect_cells(coloured, partreg(y ~ g, rows, cluster = firm))
})

test_that("a layer holds its controls at one value in all groups and panels", {
  fit <- partreg(y ~ g, rows, controls = ~year, by = late)
  layer <- geom_partreg(controls = ~year)
  expect_cells(of(g, y, colour = late) + layer, fit)
  expect_cells(of(g, y, group = late) + layer, fit)
  expect_cells(of(g, y) + facet_wrap(~late, scales = "free") + layer, fit)
  expect_cells(
    of(x, y, colour = g) + facet_wrap(~late) +
      geom_partreg(partition = thirds, controls = ~year, at = "median", band = FALSE),
    partreg(y ~ x, rows, thirds, controls = ~year, at = "median", by = interaction(g, late))
  )
  expect_cells(
    of(x, y, colour = late) + geom_partreg(partition = thirds, absorb = ~g, band = FALSE),
    partreg(y ~ x, rows, thirds, absorb = ~g, by = late)
  )
  expect_cells(
    of(x, y, colour = g) + geom_partreg(shared_cells = TRUE, band = FALSE),
    partreg(y ~ x, rows, by = g, shared_cells = TRUE)
  )
})

test_that("breaks and edges are in the data's units, and rows on them keep their side", {
  changes <- list("log10", "sqrt", "reverse", "reciprocal", c("log10", "reverse"))
  for (rule in list(equal_count(4, breaks = 40), edges(c(-1, 0, 30, 50)))) {
    fit <- partreg(y ~ age, rows, rule)
    picture <- of(age, y) + geom_partreg(partition = rule, band = FALSE)
    for (change in changes) expect_cells(picture + scale_x_continuous(transform = change), fit)
  }
  for (rule in list(equal_count(4, breaks = rows$day[1]), edges("2020-02-10"))) {
    expect_cells(of(day, y) + geom_partreg(partition = rule), partreg(y ~ day, rows, rule))
  }
  rule <- edges("2020-01-02 12:00")
  picture <- of(time, y) + geom_partreg(partition = rule, band = FALSE)
  expect_cells(picture, partreg(y ~ time, rows, rule))
  means <- tapply(as.double(rows$time), rows$age > 36, mean)
  expect_equal(layer_data(picture)$x, as.vector(means))
  expect_error(layer_data(of(x, y) + geom_partreg(partition = rule)), "scale of x has numbers")
})

test_that("a reversed y keeps the meaning of a quantile", {
  picture <- of(x, y) + geom_partreg(partition = thirds, quantile = 0.9, band = FALSE)
  expect_cells(picture + scale_y_reverse(), partreg(y ~ x, rows, thirds, quantile = 0.9), -1)
})

test_that("a family is not fitted to a transformed y", {
  layer <- function(family) geom_partreg(partition = thirds, family = family, band = FALSE)
  picture <- of(x, exp(y)) + scale_y_log10()
  expect_error(layer_data(picture + layer("quasipoisson")), "family describes y itself")
  expect_equal(layer_data(picture + layer(gaussian))$y, layer_data(picture + layer(NULL))$y)
})

test_that("other columns are given to a layer as they are to partreg()", {
  agree <- function(..., partition = thirds) {
    expect_cells(
      of(x, count, colour = g) + geom_partreg(partition = partition, ..., band = FALSE),
      do.call(partreg, list(count ~ x, rows, partition, by = "g", ...))
    )
  }
  for (cluster in list("firm", c("firm", "year"), ~firm, rows$firm)) agree(cluster = cluster)
  agree(exposure = "w", family = poisson, controls = ~z)
  agree(treatment = "d")
  agree(time = "year", cov_type = "HAC")
  agree(partition = equal_count(2, within = "year"))
  expect_cells(
    ggplot() + geom_partreg(aes(rows$x, rows$y), partition = thirds, cluster = rows$firm),
    partreg(y ~ x, rows, thirds, cluster = firm)
  )
  expect_error(layer_data(of(x, y) + geom_partreg(cluster = "absent")), "'absent' not found")
  expect_refusal(geom_partreg(controls = ~.), "Name them")
})
