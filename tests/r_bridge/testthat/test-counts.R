test_that("cbind(successes, failures) and trials give glm()'s fit", {
  data <- transform(esoph, age = as.integer(agegp), alcohol = factor(as.integer(alcgp)))
  data[3, c("ncases", "ncontrols")] <- 0
  data$ncontrols[5] <- NA
  fit <- partreg(cbind(ncases, ncontrols) ~ alcohol, data,
    controls = ~age, at = "zero", family = binomial, cov_type = "nonrobust"
  )
  peer <- glm(cbind(ncases, ncontrols) ~ 0 + alcohol + age, binomial, data, epsilon = 1e-13)
  expect_equal(coef(summary(fit)), coef(summary(peer)), ignore_attr = TRUE, tolerance = 1e-6)
  expect_equal(fitted(fit), fitted(peer))
  expect_equal(residuals(fit), residuals(peer, "response"))
  expect_equal(c(nobs(fit), df.residual(fit)), c(nobs(peer), df.residual(peer)))
  expect_equal(predict(fit, data[1:2, c("age", "alcohol")]), fitted(peer)[1:2])
  added <- broom::augment(fit, newdata = data[10:12, ])
  expect_equal(added$.resid, unname(residuals(fit)[c("10", "11", "12")]))
  expect_equal(vcov(update(fit, ncases ~ ., trials = ncases + ncontrols)), vcov(fit))
  expect_equal(vcov(unserialize(serialize(fit, NULL))), vcov(fit))
  expect_error(update(fit, trials = 100), "not both")
  expect_error(update(fit, family = NULL), "binomial family")
  expect_error(update(fit, ncases ~ ., trials = 2), "must not exceed trials")
})

test_that("freq_weights gives the fit to the repeated rows", {
  data <- transform(people, times = seq_along(x) %% 4)
  fit <- partreg(y ~ x, data, freq_weights = times, weights = w)
  peer <- partreg(y ~ x, data[rep(seq_len(nrow(data)), data$times), ], weights = w)
  expect_equal(cells(fit), cells(peer))
  expect_identical(nobs(fit), nobs(peer))
  expect_equal(fitted(fit), predict(peer, data))
  expect_equal(nobs(partreg(y ~ x, data, freq_weights = times * 1e8)), sum(data$times) * 1e8)
})

test_that("strata gives the survey package's errors", {
  data(nhanes, package = "survey", envir = environment())
  fit <- partreg(HI_CHOL ~ agecat, nhanes, weights = WTMEC2YR, strata = SDMVSTRA, cluster = SDMVPSU)
  design <- survey::svydesign(~SDMVPSU,
    strata = ~SDMVSTRA, weights = ~WTMEC2YR, data = nhanes, nest = TRUE
  )
  expect_equal(vcov(fit), vcov(survey::svyglm(HI_CHOL ~ 0 + agecat, design)), ignore_attr = TRUE)
  expect_error(update(fit, subset = SDMVSTRA != 80 | SDMVPSU == 1), "SDMVSTRA = 80 has only one")
})
