test_that("controls have lm()'s names, estimates and errors", {
  data <- transform(people, old = age > 40, g = factor(g, c("c", "b", "a", "unused")))
  data$`net income` <- data$w
  controls <- ~ poly(age, 2, raw = TRUE) + I(z^2) + factor(year %% 3) + g * old + `net income` + g:z
  fit <- partreg(y ~ x, data, thirds, controls = controls, at = "zero", cov_type = "nonrobust")
  peer <- lm(update(controls, y ~ 0 + third(x) + .), data)
  expect_identical(names(coef(fit))[-(1:3)], names(coef(peer))[-(1:3)])
  expect_equal(coef(summary(fit)), coef(summary(peer)), ignore_attr = TRUE)
  expect_equal(confint(fit)[-(1:3), ], confint(peer)[-(1:3), ])
  expect_equal(vcov(fit)[-(1:3), -(1:3)], vcov(peer)[-(1:3), -(1:3)])
  expect_equal(predict(fit, data[c(9, 2), ]), predict(peer, data[c(9, 2), ]))
  expect_identical(df.residual(fit), df.residual(peer))
})

test_that("subset, weights and na.action mean what they do in lm()", {
  data <- with_gaps(people)
  data$w[c(5, 6)] <- 0
  row.names(data) <- paste0("r", seq_len(nrow(data)))
  fill <- function(frame) na.exclude(frame[-1, ])
  for (action in list(na.omit, "na.exclude", fill)) {
    fit <- partreg(
      y ~ x, data, thirds,
      subset = firm != 4, weights = 2 * w, na.action = action, controls = ~ age + g
    )
    peer <- lm(y ~ third(x) + age + g, data, firm != 4, 2 * w, action)
    expect_equal(fitted(fit), fitted(peer))
    expect_equal(residuals(fit), residuals(peer))
    expect_equal(fit$residuals, peer$residuals)
    expect_equal(predict(fit), predict(peer))
    expect_equal(weights(fit), weights(peer), ignore_attr = TRUE)
    expect_identical(na.action(fit), na.action(peer))
    expect_identical(nobs(fit), nobs(peer))
    expect_identical(row.names(model.frame(fit)), row.names(model.frame(peer)))
  }
  expect_error(partreg(y ~ x, data, na.action = na.fail), "missing values")
})

test_that("a level that only rows of weight 0 have gives NA there", {
  data <- transform(people, w = as.numeric(g != "c"))
  fit <- partreg(y ~ x, data, thirds, weights = w, controls = ~g)
  expect_identical(unname(is.na(fitted(fit))), data$g == "c")
})

test_that("a dot stands for the other columns", {
  data <- people[c("y", "x", "z", "age")]
  fit <- partreg(y ~ . - age, data, gessaman(2))
  expect_identical(coef(fit), coef(partreg(y ~ x + z, data, gessaman(2))))
  expect_length(predict(fit, data[1:2, c("x", "z")]), 2)
  expect_named(tail(coef(partreg(y ~ x, data, thirds, controls = ~.)), 2), c("z", "age"))
})

test_that("transforms are replayed on new data, with what they learnt", {
  power <- 2
  fit <- partreg(y ~ scale(age^power), people, equal_count(4), degree = 1)
  power <- 3
  expect_equal(predict(fit, people[4:6, ]), predict(fit)[4:6])
})

test_that("variables may come from the caller, and update() finds them there", {
  run <- function(u, v, mass) {
    fit <- partreg(v ~ u, partition = thirds, weights = mass)
    other <- people$z
    list(fit, update(fit, . ~ other))
  }
  fits <- run(people$x, people$y, people$w)
  expect_identical(fitted(fits[[2]]), fitted(partreg(y ~ z, people, thirds, weights = w)))
  expect_named(predict(fits[[1]], list(u = c(0.1, 0.9))), c("1", "2"))
  expect_refusal(predict(fits[[1]], people), "newdata has no column 'u'")
})

test_that("in update(), a dot in an option's formula stands for the fit's own terms", {
  fit <- local({
    power <- 2
    for (controls in c(~ poly(age, 2) + I(w^power):g, ~year)) {
      if (!exists("first")) first <- partreg(y ~ x, people, thirds, controls = controls)
    }
    first
  })
  peer <- lm(y ~ third(x) + poly(age, 2) + I(w^2):g, people)
  more <- ~ . + z
  expect_equal(fitted(update(fit, controls = more)), fitted(update(peer, more)))
  expect_equal(fitted(update(reopened(fit), control = ~ . + z)), fitted(update(peer, more)))
  fewer <- ~ . - poly(age, 2)
  expect_equal(fitted(update(fit, controls = fewer)), fitted(update(peer, fewer)))

  fit <- partreg(y ~ x, people, thirds, absorb = ~g, cluster = firm %% 20, weights = w)
  found <- update(fit, absorb = ~ . + year, cluster = ~ . + year, controls = ~ . + z)
  wanted <- update(fit, absorb = ~ g + year, cluster = ~ I(firm %% 20) + year, controls = ~z)
  expect_equal(coef(summary(found)), coef(summary(wanted)))
  found <- update(fit, absorb = ~ . - g, weights = ~ I(.^2))
  expect_equal(fitted(found), fitted(lm(y ~ third(x), people, weights = w^2)))
  drawn <- withr::with_seed(1, update(fit, weights = rexp(600)))
  expect_identical(weights(drawn), withr::with_seed(1, rexp(600)))
})

test_that("a cluster is a column, a name, a formula or a vector", {
  expected <- sandwich::vcovCL(lm(y ~ 0 + third(x), people), ~firm, type = "HC0", cadjust = FALSE)
  base <- partreg(y ~ x, people, thirds, cov_type = "CR0", cluster = firm)
  ways <- list("firm", ~firm, people$firm, as.character(people$firm), people["firm"])
  expect_equal(vcov(base), expected, ignore_attr = TRUE)
  for (way in ways) expect_equal(vcov(update(base, cluster = way)), vcov(base))
  expect_equal(vcov(do.call(update, list(base, cluster = people$firm))), vcov(base))
})

test_that("families agree with glm()", {
  data <- transform(people, sign = factor(y > 0, labels = c("down", "up")))
  cases <- list(
    list(sign ~ x, binomial("cloglog")), list(w ~ x, Gamma("log")),
    list(count ~ x, MASS::negative.binomial(2)), list(count ~ x, quasipoisson()),
    list(count ~ x, quasipoisson("sqrt")), list(sign ~ x, quasibinomial("probit")),
    list(w ~ x, Gamma()), list(w ~ x, inverse.gaussian()), list(w ~ x, gaussian("inverse")),
    list(count ~ x, poisson(power(1 / 3))), list(w ~ x, quasi("log", "mu^2"))
  )
  for (case in cases) {
    fit <- partreg(case[[1]], data, thirds, controls = ~z, family = case[[2]])
    fit <- update(fit, cov_type = "nonrobust")
    peer <- glm(update(case[[1]], . ~ third(x) + z), case[[2]], data, epsilon = 1e-15, maxit = 99)
    expect_equal(fitted(fit), fitted(peer), tolerance = 1e-6)
    # A known theta fixes the dispersion, though summary.glm() would estimate one.
    known <- if (startsWith(case[[2]]$family, "Negative")) 1
    errors <- coef(summary(peer, dispersion = known))["z", 1:2]
    expect_equal(coef(summary(fit))["z", 1:2], errors, tolerance = 1e-5)
  }
})

test_that("tibbles and data.tables work, and later changes do not reach the fit", {
  expected <- coef(partreg(y ~ x, people, thirds, subset = age > 30))
  table <- data.table::as.data.table(people)
  for (data in list(tibble::as_tibble(people), table)) {
    fit <- partreg(y ~ x, data, thirds, subset = age > 30)
    expect_identical(coef(fit), expected)
    expect_identical(predict(fit, data), predict(fit, people))
  }
  fit <- partreg(y ~ x, table, thirds)
  data.table::set(table, 1L, "y", 1e6)
  expect_identical(model.frame(fit)$y, people$y)
})

test_that("groups are fitted apart, and each row is read from its own", {
  data <- with_gaps(people)
  fit <- partreg(y ~ x, data, thirds, by = g)
  peer <- lm(y ~ third(x) * g, data)
  expect_equal(fitted(fit), fitted(peer))
  expect_equal(predict(fit, data[12:1, ]), predict(peer, data[12:1, ]))
  alone <- partreg(y ~ x, data, thirds, subset = g == "b")
  expect_equal(coef(fit$groups$b), coef(alone))
  expect_equal(residuals(fit$groups$b), residuals(alone))
  expect_equal(confint(fit)[4:6, ], confint(alone), ignore_attr = TRUE)
  expect_output(print(summary(fit)), "g = c")
  expect_refusal(predict(fit, data.frame(x = 0.5)), "no column 'g'")
  expect_refusal(vcov(fit), "fit$groups[[1]]")
})
