fit <- partreg(y ~ x, people, thirds, controls = ~z, cluster = ~ I(firm %% 5))

test_that("every method refuses an argument that it does not know", {
  withr::local_pdf(NULL)
  objects <- list(
    partreg = fit, summary.partreg = summary(fit), partreg_rule = thirds,
    stable_sequence = update(monotone_sequence(9), people$x, people$y),
    partreg_theory = interval_family(3), partreg_conditions = conditions(fit)
  )
  methods <- getNamespaceInfo("partreg", "S3methods")
  for (row in seq_len(nrow(methods))) {
    name <- methods[[row, 3]]
    # insight and marginaleffects hand their own options to every method.
    if (!grepl("^(\\$|no_|[gs]et_|find_|importance.default)", name)) {
      method <- get(name, asNamespace("partreg"))
      expect_error(method(objects[[methods[[row, 2]]]], unheard_of = 1), "unheard_of", label = name)
    }
  }
})

test_that("the arguments of lm()'s and glm()'s methods are obeyed or refused", {
  expect_refusal(residuals(fit, type = "deviance"), 'type must be "response"')
  expect_identical(residuals(fit, "response"), residuals(fit))
  expect_output(methods::show(fit), "Coefficients")
  expect_refusal(vcov(fit, type = "HC1"), "unused argument 'type'")
  expect_refusal(summary(fit, cluster = ~g), "unused argument 'cluster'")
  expect_refusal(cells(fit, level = 0.9), "unused argument 'level'")
  expect_refusal(predict(fit, data = people), "unused argument 'data'")
  expect_refusal(predict(fit, type = "terms"), "type must be")
  expect_refusal(model.frame(fit, data = people[1:3, ]), "unused argument 'data'")
  expect_refusal(fitted(fit, people), "unused argument 'people'")
  logit <- partreg(y > 0 ~ x, people, thirds, controls = ~z, family = binomial)
  odds <- broom::tidy(logit, conf.int = TRUE, exponentiate = TRUE)
  expect_equal(odds$estimate, unname(exp(coef(logit))))
  expect_equal(odds$conf.high, unname(exp(confint(logit)[, 2])))
})

test_that("other packages give this fit's own answer", {
  tested <- lmtest::coeftest(fit)
  expect_equal(unclass(tested)[, ], coef(summary(fit)))
  expect_equal(confint(tested), confint(fit))
  expect_equal(lmtest::coefci(fit, "z", 0.9), confint(fit, "z", 0.9))
  symmetric <- update(fit, correction = "cells")
  found <- predict(symmetric, people[1:3, ], se.fit = TRUE, interval = "confidence")
  expect_equal(found$fit[, "upr"] - found$fit[, "lwr"], 2 * qt(0.975, found$df) * found$se.fit)
  expect_lte(max(found$df), 4)
})

test_that("a plot's marks take their colour, width and symbol from its arguments", {
  drawn <- function(...) {
    file <- withr::local_tempfile()
    withr::with_pdf(file, compress = FALSE, plot(fit, ...))
    grep("Date", readLines(file, warn = FALSE), value = TRUE, invert = TRUE, useBytes = TRUE)
  }
  expect_identical(drawn(), drawn())
  expect_match(drawn(col = "red"), "1.000 0.000 0.000 SCN", all = FALSE, useBytes = TRUE)
  for (style in list(list(lwd = 3), list(pch = 2), list(lty = 3), list(cex = 2))) {
    expect_false(identical(do.call(drawn, style), drawn()))
  }
  expect_refusal(drawn(type = "l"), "cannot obey type")
})
