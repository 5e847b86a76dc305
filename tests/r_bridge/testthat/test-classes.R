test_that("a value is missing wherever its class says so", {
  refused <- seq(5, 600, 20)
  coded <- function(v) haven::labelled_spss(replace(v, refused, 999), na_range = c(990, 999))
  for (name in c("y", "x", "age", "w", "firm")) {
    data <- clean <- people
    data[[name]] <- coded(as.double(data[[name]]))
    clean[[name]][refused] <- NA
    fit <- partreg(y ~ x, data, thirds, weights = w, controls = ~ log(age), cluster = firm)
    peer <- update(fit, data = clean)
    expect_identical(nobs(fit), 570L)
    expect_equal(confint(fit), confint(peer))
    expect_equal(residuals(fit), residuals(peer))
    expect_equal(predict(fit, data), predict(peer, clean))
  }
  outside <- coded(people$x)
  expect_identical(nobs(partreg(y ~ sqrt(outside), people)), 570L)
  expect_identical(nobs(partreg(y ~ z, people, subset = outside > -1)), 570L)
})

test_that("integer64 is exact", {
  big <- bit64::as.integer64("100000000000000000")
  data <- transform(people, firm = replace(firm, 3, NA))
  for (id in list(big + data$firm, bit64::as.integer64(data$firm - 15))) {
    data$id <- id
    fit <- partreg(y ~ x, data, thirds, absorb = ~id, cluster = id)
    peer <- partreg(y ~ x, data, thirds, absorb = ~firm, cluster = firm)
    expect_equal(confint(fit), confint(peer))
    expect_equal(fitted(fit), fitted(peer))
    expect_equal(predict(fit, data[1:5, ]), predict(peer, data[1:5, ]))
  }
  data$id <- big + data$age %% 2L
  expect_named(partreg(y ~ x, data, thirds, by = id)$groups, as.character(big + 0:1))
  data$id <- bit64::as.integer64(data$age - 40)
  expect_equal(
    fitted(partreg(id ~ x, data, thirds, controls = ~z)), fitted(lm(age - 40 ~ third(x) + z, data))
  )
})

test_that("a duration or a time has lm()'s coefficient, and new data may use another unit", {
  data <- transform(
    people,
    wait = as.difftime(age, units = "hours"), time = .POSIXct(1e4 * year, "UTC")
  )
  fit <- partreg(y ~ x, data, thirds, controls = ~ wait + time + I(as.numeric(wait)^2))
  peer <- lm(y ~ third(x) + wait + time + I(as.numeric(wait)^2), data)
  expect_equal(tail(coef(fit), 3), tail(coef(peer), 3))
  new <- data[1:4, ]
  units(new$wait) <- "mins"
  expect_equal(predict(fit, new), fitted(peer)[1:4])
  expect_refusal(predict(fit, transform(new, time = as.Date(time))), "time must be a POSIXt")
  expect_equal(fitted(partreg(wait ~ x, data, thirds)), fitted(lm(age ~ third(x), data)))
})

test_that("any setting of TZ gives the fit", {
  data <- data.frame(y = 1:6, time = .POSIXct(1614600000 + 3600 * 0:5))
  for (zone in c("GMT+2", ":/etc/localtime", ":Europe/Paris", "CET-1CEST", "<+0530>-5:30", "")) {
    withr::local_envvar(TZ = zone)
    found <- cells(partreg(y ~ time, data, equal_count(2)))
    expect_equal(found$estimate, c(2, 5))
    expect_equal(as.double(found$time_mean), as.double(data$time[c(2, 5)]))
  }
  withr::local_envvar(TZ = "GMT+2")
  expect_match(cells(partreg(y ~ time, data, equal_count(2)))$rule[1], "12:30 -02")
})

test_that("the baseline that C() chooses is used, and other contrasts are refused", {
  data <- transform(people, g = factor(g))
  for (controls in c(~ C(g, base = 2), ~ C(g, SAS), ~ relevel(factor(g), "c"))) {
    fit <- partreg(y ~ x, data, thirds, controls = controls)
    peer <- lm(update(controls, y ~ third(x) + .), data)
    expect_equal(tail(coef(fit), 2), tail(coef(peer), 2), ignore_attr = TRUE)
    expect_equal(predict(fit, droplevels(data[1, ])), fitted(peer)[1])
  }
  expect_refusal(partreg(y ~ x, data, controls = ~ C(g, sum)), "other contrasts")
})
