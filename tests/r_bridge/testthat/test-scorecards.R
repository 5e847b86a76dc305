hot <- transform(airquality, hot = as.integer(Temp > 80))

test_that("gaps in a predictor are kept, and those elsewhere follow na.action", {
  fit <- partreg(
    Temp ~ Ozone, airquality, edges(40),
    controls = ~Solar.R, missing = "keep", na.action = na.exclude
  )
  linear <- lm(Temp ~ addNA(Ozone > 40) + Solar.R, airquality, na.action = na.exclude)
  expect_equal(fitted(fit), fitted(linear))
  expect_equal(predict(fit, airquality), predict(linear, airquality))
  expect_equal(nrow(model.frame(fit)), nobs(linear))
  expect_equal(cells(fit)$rule[3], "Ozone is missing")
  expect_equal(predict(unserialize(serialize(fit, NULL)), airquality), predict(fit, airquality))
  expect_false(anyNA(predict(partreg(Temp ~ Ozone + Solar.R, hot, missing = "keep"), hot)))
  expect_false(anyNA(predict(fit, data.frame(Ozone = NA))))
  expect_refusal(partreg(Temp ~ Ozone + Wind, hot, gessaman(), missing = "keep"), "no cell for")
})

test_that("a scorecard is the table of events in monotone cells", {
  rule <- optimal_tree(3, min_leaf = 15, monotone = "auto", honest = FALSE)
  fit <- partreg(hot ~ Ozone, hot, rule, family = binomial, missing = "keep")
  card <- scorecard(fit)
  shares <- prop.table(table(predict(fit, type = "cell"), hot$hot), 2)
  expect_equal(card$woe[4], log(shares[4, 1] / shares[4, 2]))
  expect_equal(card$events, as.vector(shares[, 2]) * sum(hot$hot))
  expect_true(all(diff(card$rate[1:3]) > 0))
  expect_equal(cell_geometry(fit)$gap, 0)
})

test_that("isotonic() is isoreg(), and calibration and gaps can be drawn", {
  hot$p <- rank(fitted(glm(hot ~ Wind + Day, binomial, hot)), ties.method = "first") / 154
  fit <- partreg(hot ~ p, hot, isotonic())
  expect_equal(unname(fitted(fit))[order(hot$p)], isoreg(hot$p, hot$hot)$yf)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_setequal(plot(fit, "calibration")$layer, c("dots", "curve", "band", "diagonal"))
  expect_no_error(print(ggplot2::autoplot(fit, "calibration")))
  gaps <- partreg(Temp ~ Ozone, hot, equal_count(4), missing = "keep")
  expect_true("missing" %in% plot(gaps)$layer)
  expect_no_error(print(ggplot2::autoplot(gaps)))
})
