test_that("a row's prediction uses the training rows' statistics, not those of other new rows", {
  data <- with_gaps(people)
  formulas <- c(
    y ~ I(x - mean(x, na.rm = TRUE)), y ~ I(z / sd(z)), y ~ pmin(z, quantile(z, 0.8)),
    y ~ ifelse(is.na(x), median(x, na.rm = TRUE), x), y ~ as.numeric(factor(g)),
    y ~ cut(z, quantile(z), include.lowest = TRUE), y ~ I(z - mean(people$z))
  )
  for (formula in formulas) {
    fit <- partreg(formula, data, na.action = na.exclude)
    alone <- vapply(1:12, function(row) predict(fit, data[row, ]), 0)
    expect_equal(alone, unname(predict(fit)[1:12]))
  }
})

test_that("a term that new rows cannot give is fitted, and refused on new data", {
  trimmed <- function(v) pmin(v, quantile(v, 0.99))
  formulas <- c(
    y ~ rank(x), y ~ cumsum(x), y ~ ave(x, firm), y ~ cut(x, 3), y ~ trimmed(z), y ~ I(scale(x) + 1),
    y ~ c(NA, diff(x))
  )
  for (formula in formulas) {
    fit <- partreg(formula, people)
    expect_length(fitted(fit), nobs(fit))
    expect_refusal(predict(fit, people[1:3, ]), "depends on the other rows")
  }
})

test_that("functions made by other functions keep what they need", {
  floored <- (function(...) function(v) pmax(v, ...))(0.2)
  curve <- splinefun(1:5, (1:5)^2)
  rank_of <- ecdf(people$age)
  plus_one <- Vectorize(function(a) a + 1)
  fit <- partreg(y ~ floored(x), people, controls = ~ curve(z) + rank_of(age) + plus_one(w))
  expect_equal(predict(unserialize(serialize(fit, NULL)), people[2:3, ]), fitted(fit)[2:3])
})

test_that("a function keeps the variables that it reads, and not those that it only sets", {
  make <- function(k, cut, own, secret) {
    `floor<-` <- function(x, value) pmax(x, value)
    list(
      function(v, power = k) v^power,
      function(v) {
        k <- k + 1
        if (k > 9) cut <- 0
        floor(v) <- cut
        v * k
      },
      function(v) {
        if (k > 1) secret <- own$secret else secret <- 1
        for (i in seq_len(k)) v <- (function(secret) secret + i)(v)
        cbind(v, secret)[, 1] * secret
      }
    )
  }
  for (f in make(2, 0.3, list(secret = 5), "a private value")) {
    saved <- serialize(partreg(y ~ f(x), people, equal_count(1), degree = 1), NULL)
    expect_length(grepRaw("a private value", saved, fixed = TRUE), 0)
    expect_equal(predict(unserialize(saved), people), fitted(lm(y ~ f(x), people)))
  }
})

test_that("terms survive partreg's file", {
  data <- transform(people, old = age > 40)
  fits <- list(
    partreg(y ~ x, data, thirds, controls = ~ factor(year)),
    partreg(y ~ log(age), data, controls = ~ I(z^2) * old + I(x > 0.5) + relevel(factor(g), "b")),
    partreg(y ~ x, data, thirds, absorb = ~ factor(firm) + interaction(g, old)),
    partreg(count ~ x, data, thirds, family = poisson, exposure = age / 10),
    partreg(y ~ x, data, thirds, by = ~ I(z > 0))
  )
  new <- data[c(1, 200, 400, 600), ]
  for (fit in fits) expect_equal(predict(through_file(fit), new), predict(fit, new))
})

test_that("a term that a file cannot evaluate is an error, and its name is never run", {
  k <- 2
  for (controls in c(~ poly(age, 2), ~ scale(age), ~ I(age - mean(age)), ~ I(age^k))) {
    fit <- partreg(y ~ x, people, thirds, controls = controls)
    read <- through_file(fit)
    expect_refusal(predict(read, people), "cannot compute it from 'age'")
    expect_equal(predict(read, people["x"]), predict(fit, people["x"]))
  }
  read <- through_file(partreg(y ~ x, people, thirds, controls = ~ I(Sys.setenv(RAN = 1) * age)))
  Sys.unsetenv("RAN")
  expect_refusal(predict(read, people), "cannot compute")
  expect_identical(Sys.getenv("RAN"), "")
})
