fit <- partreg(y ~ x + z + g, people, forest(20, min_leaf = 5))
effects <- partreg(y ~ x + age, people, forest(40, 2, 10), treatment = z > 0, cluster = firm)
new <- people[1:3, ]

test_that("a forest gives Python's numbers", {
  expect_python(cbind(fitted(fit), residuals(fit), predict(fit)), "forest_rows")
  expect_python(predict(fit, new, interval = "prediction", level = 0.8), "forest_limits")
  expect_python(cbind(quantile(fit, c(0.1, 0.9), new), cdf(fit, 0, new)), "forest_distribution")
  expect_python(c(importance(fit), broom::glance(fit)$r.squared), "forest_importance")
  expect_python(partial_dependence(fit, "x"), "forest_partial")
  found <- predict(effects, new, se.fit = TRUE, interval = "confidence")
  expect_python(cbind(found$fit, found$se.fit), "forest_effects")
  expect_python(c(unlist(average(effects)), effects$oob_prediction), "forest_average")
  expect_python(predict(effects$baseline, new), "forest_baseline")
})

test_that("a forest prints, and works with broom and marginaleffects", {
  expect_output(print(fit), "A forest of 20 trees on 600 rows")
  shown <- capture.output(summary(fit))
  expect_match(shown, "forest(trees = 20, min_leaf = 5)", fixed = TRUE, all = FALSE)
  expect_match(shown, "need forest(honest = TRUE)", fixed = TRUE, all = FALSE)
  expect_identical(broom::tidy(fit)$term, c("x", "z", "g"))
  expect_identical(broom::augment(fit)$.resid, unname(residuals(fit)))
  expect_named(broom::augment(fit, newdata = new[1:5], interval = "prediction")[-(1:5)], c(
    ".fitted", ".lower", ".upper", ".resid"
  ))
  found <- marginaleffects::avg_comparisons(fit, variables = list(z = 0:1))
  change <- predict(fit, transform(people, z = 1)) - predict(fit, transform(people, z = 0))
  expect_equal(found$estimate, mean(change))
})

test_that("a forest's rows line up with the data's", {
  data <- with_gaps(people)
  gappy <- update(fit, data = data, weights = w * (firm > 0), na.action = na.exclude)
  expect_identical(which(is.na(fitted(gappy))), c("3" = 3L, "11" = 11L, "40" = 40L))
  expect_equal(predict(gappy, interval = "prediction"), predict(gappy, data, interval = "pred"))
  expect_false(anyNA(predict(update(fit, data = data, missing = "keep"), data)))
})

test_that("a forest can be saved, and moved between the languages", {
  for (original in list(fit, effects)) {
    file <- withr::local_tempfile()
    write_partreg(original, file, keep_data = TRUE)
    answers <- function(x) list(predict(x, new), fitted(x), importance(x), summary(x)$facts)
    for (copy in list(reopened(original), read_partreg(file))) {
      expect_identical(answers(copy), answers(original))
    }
  }
  expect_refusal(write_partreg(fit, file), "keep_data = TRUE if that is acceptable, or use tree()")
})

test_that("what a forest lacks points to a tree", {
  lacking <- c(
    coef, vcov, confint, cells, diagnostics, conf_band, scorecard, cell_geometry, size_curve, jump,
    logLik, deviance, sigma, anova, model.matrix, hatvalues, sandwich::vcovHC, lmtest::coeftest,
    marginaleffects::avg_slopes, function(x) test_shape(x, "convex"),
    function(x) predict(x, type = "cell"), function(x) predict(x, deriv = 1),
    function(x) fit_polynomial(x, 1), function(x) update(x, degree = 1)
  )
  for (of in lacking) expect_error(of(fit), "tree()", fixed = TRUE)
  expect_refusal(predict(fit, new, interval = "confidence"), "need forest(honest = TRUE)")
  expect_refusal(importance(partreg(y ~ x, people, thirds)), "is of a forest")
})

test_that("importance() and ranger's work whichever hides the other", {
  theirs <- ranger::ranger(y ~ x + z, people, 5, importance = "impurity", num.threads = 1)
  expect_identical(ranger::importance(fit), importance(fit))
  withr::local_package("ranger")
  expect_identical(partreg::importance(theirs), ranger::importance(theirs))
})

test_that("importance is drawn with its interval by both systems", {
  withr::local_pdf(NULL)
  drawn <- plot(fit, "importance", level = 0.9)
  expect_equal(drawn$importance, unname(sort(importance(fit), decreasing = TRUE)))
  errors <- broom::tidy(fit)$std.error[match(drawn$predictor, names(importance(fit)))]
  expect_equal(drawn$upper, pmin(drawn$importance + qnorm(0.95) * errors, 1))
  built <- ggplot2::ggplot_build(ggplot2::autoplot(fit, "importance", level = 0.9))
  expect_equal(tail(built$data, 1)[[1]][c("x", "xend")], drawn[c("lower", "upper")], ignore_attr = TRUE)
})
