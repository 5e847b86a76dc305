# Each fit beside lm() or glm() on columns that span the same functions. Their coefficients differ
# by an invertible map, so covariances are compared through the variance of the fitted values.
rows <- transform(with_gaps(people), cell = third(x), wins = pmin(count, 4), year2 = year^2)
rows$amount <- exp(rows$y / 3)
knots <- function(x) splines::bs(x, knots = c(0.3, 0.7), degree = 2, Boundary.knots = c(-1, 2))
exact <- list(epsilon = 1e-13)

twins <- list(
  means = list(partreg(y ~ x, rows, thirds), lm(y ~ 0 + cell, rows)),
  weighted = list(
    partreg(y ~ x, rows, thirds, weights = 3 * w, controls = ~ log(age) + g, na.action = na.exclude),
    lm(y ~ cell + log(age) + g, rows, weights = 3 * w, na.action = na.exclude)
  ),
  lines = list(
    partreg(y ~ x, rows, thirds, degree = 1, controls = ~w, at = "zero"),
    lm(y ~ cell * x + w, rows)
  ),
  collinear = list(
    partreg(y ~ x, rows, thirds, controls = ~ year + year2), lm(y ~ cell + poly(year, 2), rows)
  ),
  spline = list(
    partreg(y ~ x, rows, thirds, degree = 2, smoothness = 2, controls = ~ z * g),
    lm(y ~ knots(x) + z * g, rows)
  ),
  polynomial = list(
    fit_polynomial(partreg(y ~ x, rows, thirds, controls = ~z), 2), lm(y ~ x + I(x^2) + z, rows)
  ),
  trials = list(
    partreg(cbind(wins, 4 - wins) ~ x, rows, thirds, controls = ~z, family = binomial),
    glm(cbind(wins, 4 - wins) ~ cell + z, binomial, rows, control = exact)
  ),
  poisson = list(
    partreg(count ~ x, rows, thirds, controls = ~g, family = poisson, exposure = w),
    glm(count ~ cell + g + offset(log(w)), poisson, rows, control = exact)
  ),
  gamma = list(
    partreg(amount ~ x, rows, thirds, weights = w, controls = ~g, family = Gamma),
    glm(amount ~ cell + g, Gamma, rows, weights = w, control = exact)
  )
)

twins$saved <- list(reopened(twins$weighted[[1]]), twins$weighted[[2]])

expect_same <- function(pair, of, label = NULL, tolerance = 1e-6) {
  expect_equal(of(pair[[1]]), of(pair[[2]]), tolerance = tolerance, ignore_attr = TRUE, label = label)
}

test_that("likelihoods, leverages and linear predictors are lm()'s and glm()'s", {
  for (name in names(twins)) {
    for (of in c(logLik, AIC, BIC, deviance, sigma, hatvalues)) expect_same(twins[[name]], of, name)
    fit <- twins[[name]][[1]]
    peer <- twins[[name]][[2]]
    expect_identical(names(hatvalues(fit)), names(hatvalues(peer)))
    expect_identical(dimnames(model.matrix(fit)), list(rownames(peer$model), names(coef(fit))))
    expect_equal(predict(fit, type = "link"), predict(peer), tolerance = 1e-6)
    expect_equal(predict(fit, rows[1:9, ], type = "link"), predict(peer, rows[1:9, ]), tolerance = 1e-6)
    linear <- drop(model.matrix(fit) %*% coef(fit)) + if (name == "poisson") peer$offset else 0
    expect_equal(linear, c(na.omit(predict(peer))), tolerance = 1e-6)
  }
  others <- list(
    list(y = quote(amount), family = gaussian("log")), list(y = quote(count), family = quasipoisson),
    list(y = quote(amount), family = inverse.gaussian("log")),
    list(y = quote(wins / 4), family = binomial)
  )
  for (other in others) {
    formula <- eval(bquote(.(other$y) ~ cell))
    pair <- list(
      partreg(formula, rows, weights = 16 * w, family = other$family),
      glm(formula, other$family, rows, weights = 16 * w, control = exact)
    )
    expect_same(pair, function(model) c(AIC(model), deviance(model), sigma(model)))
  }
})

test_that("sandwich gives the covariances that it gives lm() and glm()", {
  covariances <- c(
    lapply(c("const", paste0("HC", 0:5), "HC4m"), function(type) {
      function(model) sandwich::vcovHC(model, type)
    }),
    function(model) sandwich::vcovCL(model, ~ firm + year, "HC1"),
    function(model) sandwich::NeweyWest(model, 3, prewhite = FALSE),
    sandwich::bread, sandwich::vcovOPG
  )
  for (name in names(twins)) {
    fit <- twins[[name]][[1]]
    peer <- twins[[name]][[2]]
    map <- qr.solve(model.matrix(peer), model.matrix(fit))
    # sandwich's own products lose half their digits on the powers of a year.
    for (of in if (name == "collinear") c(sandwich::bread) else covariances) {
      expect_same(list(map %*% of(fit) %*% t(map), of(peer)), identity, name)
    }
  }
  expect_same(twins$means, sandwich::NeweyWest)
  expect_same(twins$means, sandwich::estfun)
  weighted <- twins$weighted[[1]]
  expect_equal(sandwich::vcovHC(weighted, "HC2"), vcov(weighted))
  expect_warning(found <- sandwich::vcovCL(twins$means[[1]], ~firm, "HC2"), "only applicable")
  expect_equal(found, sandwich::vcovCL(twins$means[[2]], ~firm, "HC2"), ignore_attr = TRUE)
})

test_that("sandwich agrees with a fit's own errors where lm() has no such fit", {
  base <- partreg(y ~ x, people, thirds, controls = ~z, cov_type = "HC0")
  fits <- list(
    update(base, y > 0 ~ ., family = binomial("probit")), update(base, freq_weights = count),
    update(base, . ~ x + age, partition = tree(leaves = 3)), update(base, by = g)$groups$b,
    update(base, . ~ pmin(round(x), 0.5), partition = edges(0.2), degree = 1)
  )
  for (fit in fits) {
    expect_equal(sandwich::sandwich(fit), vcov(fit, complete = FALSE), tolerance = 1e-6)
    expect_equal(length(hatvalues(fit)), nobs(fit))
    expect_equal(sum(hatvalues(fit)), sum(!is.na(coef(fit))))
  }
  base <- update(base, cov_type = "CR0", cluster = firm)
  median <- update(base, quantile = 0.5)
  fits <- list(
    median, update(base, freq_weights = count), update(base, partition = tree(leaves = 3)),
    update(base, by = g)$groups$b
  )
  for (fit in fits) expect_equal(sandwich::vcovCL(fit, ~firm, cadjust = FALSE), vcov(fit))
  peer <- suppressWarnings(quantreg::rq(y ~ third(x) + z, 0.5, people))
  expect_same(list(median, peer), function(model) c(logLik(model), AIC(model)))
})

test_that("anova() gives lm()'s and glm()'s tables", {
  for (name in c("weighted", "spline", "trials", "poisson", "gamma")) {
    expect_same(twins[[name]], function(model) as.matrix(anova(model)), name)
    expect_named(anova(twins[[name]][[1]]), names(anova(twins[[name]][[2]])))
  }
  effects <- partreg(y ~ x, people, thirds, controls = ~ poly(age, 2), absorb = ~g, treatment = z)
  peer <- lm(y ~ g + third(x) + poly(age, 2) + third(x):z, people)
  expect_same(list(effects, peer), function(model) c(as.matrix(anova(model)), AIC(model)))
  expect_identical(
    rownames(anova(effects)), c("(absorbed)", "(cells)", "poly(age, 2)", "z", "Residuals")
  )
  expect_equal(hatvalues(update(effects, absorb = NULL)), hatvalues(update(peer, . ~ . - g)))
  small <- twins$means
  large <- twins$lines
  expected <- anova(small[[2]], large[[2]])
  for (pair in list(1:2, 2:1, c(1, 1))) {
    expect_equal(anova(small[[pair[1]]], large[[pair[2]]]), expected, ignore_attr = "heading")
  }
  for (pair in twins[c("trials", "gamma")]) {
    less <- list(update(pair[[1]], partition = edges(0.3)), update(pair[[2]], ~ . - cell + I(x > 0.3)))
    expected <- anova(less[[2]], pair[[2]])
    for (larger in pair) expect_equal(anova(less[[1]], larger), expected, tolerance = 1e-6, ignore_attr = "heading")
  }
  groups <- partreg(y ~ x, people, thirds, by = g)
  each <- lapply(split(people, people$g), function(part) lm(y ~ third(x), part))
  expect_equal(AIC(groups), sum(sapply(each, AIC)))
  expect_equal(anova(update(groups, by = NULL), groups)$F, anova(
    lm(y ~ third(x), people), lm(y ~ third(x) * g, people)
  )$F)
})

test_that("lmtest gives the tests that it gives lm() and glm()", {
  for (pair in twins[c("weighted", "poisson")]) {
    expect_same(pair, function(model) lmtest::coeftest(model, sandwich::vcovHC, type = "HC1")["gb", ])
    expect_same(pair, function(model) lmtest::coefci(model, "gc", 0.9, sandwich::vcovHC))
  }
  large <- list(partreg(y ~ x, people, thirds, controls = ~ z + g), lm(y ~ third(x) + z + g, people))
  small <- list(update(large[[1]], controls = ~z), update(large[[2]], . ~ . - g))
  wald <- function(...) lmtest::waldtest(..., vcov = function(model) sandwich::vcovHC(model, "HC2"))
  expected <- wald(large[[2]], small[[2]])
  expect_equal(wald(large[[1]], small[[1]]), expected, ignore_attr = "heading")
  expect_equal(lmtest::waldtest(large[[1]], small[[1]]), expected, ignore_attr = "heading")
  for (other in small) {
    expected <- lmtest::lrtest(large[[2]], small[[2]])
    expect_equal(lmtest::lrtest(large[[1]], other), expected, ignore_attr = "heading")
  }
  for (test in c(lmtest::bptest, lmtest::bgtest, lmtest::resettest, lmtest::dwtest)) {
    expect_same(large, function(model) unlist(test(model)[c("statistic", "p.value")]))
  }
})

test_that("modelsummary takes other covariances", {
  tables <- lapply(twins$poisson, function(model) {
    as.matrix(modelsummary::modelsummary(
      list(model, model), "data.frame",
      vcov = list("HC3", ~firm), coef_map = "gb", fmt = 6, gof_map = c("aic", "bic"),
      statistic = c("std.error", "p.value")
    ))
  })
  expect_identical(tables[[1]], tables[[2]])
  fit <- twins$weighted[[1]]
  limits <- broom::tidy(fit, TRUE, 0.9, vcov = sandwich::vcovHC(fit))[c("conf.low", "conf.high")]
  expect_same(list(as.matrix(limits), lmtest::coefci(fit, NULL, 0.9, sandwich::vcovHC)), identity)
  expect_true(tables[[1]][2, 4] != tables[[1]][2, 5] && nrow(tables[[1]]) == 5)
})

test_that("marginaleffects gives lm()'s and glm()'s estimates and errors", {
  data <- people[1:150, ]
  # At the default step, a slope's error is a difference of differences with few digits left.
  steps <- list("fdcenter", eps = 1e-3)
  agree <- function(pair, call, ...) {
    own <- call(pair[[1]], ..., numderiv = steps)
    peer <- call(pair[[2]], ..., numderiv = steps, vcov = sandwich::vcovHC(pair[[2]], "HC2"))
    numbers <- c("estimate", "std.error")
    expect_equal(as.data.frame(own)[numbers], as.data.frame(peer)[numbers], tolerance = 1e-4)
  }
  fit <- partreg(y ~ x, data, thirds, weights = w, degree = 1, controls = ~ log(age) + g)
  moving <- list(reopened(fit), lm(y ~ third(x) * x + log(age) + g, data, weights = w))
  agree(moving, marginaleffects::predictions, newdata = data[1:5, ])
  agree(moving, marginaleffects::avg_predictions, by = "g")
  agree(moving, marginaleffects::comparisons, variables = list(x = 0.2), newdata = data[1:5, ])
  agree(moving, marginaleffects::hypotheses, "gb / gc = 1")
  # Some rows lie on these edges, and their slopes are still those of their cells.
  fit <- update(fit, partition = edges(sort(data$x)[c(50, 100)]))
  data$cell <- factor(predict(fit, type = "cell"))
  staying <- list(fit, lm(y ~ cell * x + log(age) + g, data, weights = w))
  agree(staying, marginaleffects::avg_slopes, variables = c("x", "age", "g"))
  expect_identical(unique(marginaleffects::avg_slopes(fit, vcov = FALSE)$term), c("age", "g", "x"))
  logit <- list(
    partreg(y > 0 ~ x, data, thirds, degree = 2, smoothness = 2, controls = ~z, family = binomial),
    glm(y > 0 ~ knots(x) + z, binomial, data, control = exact)
  )
  agree(logit, marginaleffects::slopes, variables = c("x", "z"), newdata = data[1:5, ])
  agree(logit, marginaleffects::avg_predictions, type = "link")
  agree(twins$polynomial, marginaleffects::avg_slopes)
  expect_same(moving, function(model) {
    marginaleffects::avg_comparisons(model, variables = "g", vcov = "HC3")$std.error
  }, tolerance = 1e-4)
  # Without its data, a fit has its model frame.
  expected <- marginaleffects::avg_slopes(fit, variables = "age")$estimate
  curved <- reopened(update(fit, controls = ~ poly(age, 2)))
  fit <- reopened(fit)
  data <- NULL
  expect_error(marginaleffects::avg_predictions(curved), "newdata")
  expect_equal(marginaleffects::avg_slopes(fit, variables = "age")$estimate, expected)
})

test_that("marginaleffects carries an exposure as it does glm()'s offset", {
  data <- people[1:150, ]
  peer <- glm(count ~ third(x) + g + offset(log(w)), poisson, data, control = exact)
  fit <- partreg(count ~ x, data, thirds, controls = ~g, family = poisson, exposure = w)
  years <- data$w
  fits <- list(
    fit, update(fit, exposure = 12 * w), update(fit, exposure = data$w),
    update(fit, exposure = years), do.call(update, list(fit, exposure = years))
  )
  answers <- function(model) {
    grid <- marginaleffects::datagrid(model = model, x = 0.5, g = c("a", "b"))
    c(
      marginaleffects::predictions(model, grid, vcov = FALSE)$estimate,
      marginaleffects::comparisons(model, grid, "g", vcov = FALSE)$estimate,
      marginaleffects::avg_predictions(model, vcov = FALSE)$estimate
    )
  }
  expected <- answers(peer)
  for (each in fits) expect_equal(answers(each), expected, tolerance = 1e-6)
  # Without the data, 12 * w must not be taken for w.
  saved <- lapply(fits[1:2], reopened)
  data <- NULL
  expect_equal(answers(saved[[1]]), expected, tolerance = 1e-6)
  expect_error(marginaleffects::avg_predictions(saved[[2]]), "newdata")
})

test_that("intervals on the link's scale are those of the mean", {
  fit <- twins$gamma[[1]]
  new <- rows[4:6, ]
  link <- predict(fit, new, type = "link", interval = "confidence", se.fit = TRUE)
  expect_equal(1 / link$fit[, c(1, 3, 2)], predict(fit, new, interval = "conf"), ignore_attr = TRUE)
  logit <- partreg(y > 0 ~ x, people, thirds, controls = ~z, family = binomial, correction = "cells")
  link <- predict(logit, new, type = "link", interval = "confidence", se.fit = TRUE)
  expect_equal(link$fit[, 3] - link$fit[, 2], 2 * qt(0.975, link$df) * link$se.fit)
  far <- predict(logit, data.frame(x = 0.5, z = c(0, 100)), type = "link")
  expect_equal(diff(far), 100 * coef(logit)["z"], ignore_attr = TRUE)
})

test_that("what cannot apply is refused", {
  fit <- partreg(y ~ x, people, thirds)
  median <- update(fit, quantile = 0.5)
  expect_refusal(hatvalues(median), "no hat values")
  expect_refusal(sigma(median), "no residual variance")
  expect_refusal(anova(median), "no analysis of variance")
  expect_refusal(lmtest::bptest(median), "for least squares")
  expect_refusal(sandwich::vcovHC(update(fit, absorb = ~firm)), "absorbed effects")
  expect_refusal(sandwich::vcovCL(update(fit, treatment = z)), "half of a model")
  expect_refusal(model.matrix(update(fit, by = g)), "one group's fit")
  expect_refusal(model.matrix(update(fit, freq_weights = 1e5 * age)), "the limit is")
  expect_refusal(AIC(update(fit, partition = equal_count(3, within = "g"))), "average over periods")
  expect_refusal(sandwich::vcovBS(fit), "other cells")
  greedy <- update(fit, partition = tree(leaves = 3, honest = FALSE))
  for (of in c(anova, sandwich::vcovHC)) expect_refusal(of(greedy), "followed y")
  honest <- update(fit, partition = tree(leaves = 3))
  expect_refusal(anova(honest, fit), "same rows")
  expect_refusal(lmtest::lrtest(honest, update(honest, seed = 1)), "same rows")
  expect_refusal(anova(fit, update(fit, z ~ .)), "responses differ")
  expect_refusal(anova(update(fit, count ~ .), glm(count ~ x, poisson, people)), "same family")
  expect_refusal(lmtest::waldtest(fit), "second model")
  spline <- update(fit, degree = 1, smoothness = 1)
  expect_refusal(lmtest::waldtest(spline, update(spline, partition = edges(0.5))), "same cells")
  expect_refusal(lmtest::waldtest(update(fit, controls = ~z, absorb = ~g), fit), "same cells")
  for (of in c(rstandard, drop1, simulate)) expect_error(of(fit))
})
