clustered <- function(model) sandwich::vcovCL(model, ~firm, type = "HC0")

test_that("data.table's changes in place reach no part of a fit", {
  make <- function() {
    data <- data.table::copy(transform(people, d = z > 0, g = factor(g)))
    side <- data.table::data.table(w = people$w + 0, firm = people$firm + 0L)
    lookup <- data.table::data.table(rate = c(1, 4, 9))
    rates <- lookup$rate
    fits <- list(
      partreg(y ~ x, data, thirds, weights = w, controls = ~ z + g, cluster = firm),
      partreg(y ~ x, data, thirds, weights = side$w, cluster = side$firm, by = g),
      partreg(count ~ x, data, thirds, family = poisson, exposure = w, absorb = ~firm),
      partreg(y ~ x, as.list(data), thirds, treatment = d, controls = ~ I(rates[g] * z)),
      with(data, partreg(y ~ x + z, partition = forest(5, 1, 20))),
      do.call(partreg, list(y ~ x, data, thirds, weights = side$w))
    )
    list(fits = fits, tables = list(data, side, lookup, model.frame(fits[[1]])))
  }
  answers <- function(fit) {
    new <- transform(people[1:5, ], g = factor(g, c("a", "b", "c")))
    list(as.list(model.frame(fit)), residuals(reopened(fit)), predict(fit, new))
  }
  changed <- make()
  for (table in changed$tables) {
    data.table::setDT(table)
    data.table::setorderv(table, names(table)[1], -1)
    for (name in names(table)) data.table::set(table, 1:2, name, table[[name]][3])
    data.table::setnames(table, toupper(names(table)))
  }
  kept <- make()$fits
  expect_equal(lapply(changed$fits, answers), lapply(kept, answers), ignore_formula_env = TRUE)
  expect_equal(coef(update(changed$fits[[6]])), coef(kept[[6]]))
})

test_that("nor do they reach a sequence, or a rule's cut points", {
  data <- data.table::as.data.table(people[c("x", "y")])
  cuts <- data.table::data.table(at = c(0.3, 0.7))
  rule <- edges(cuts$at)
  stream <- update(monotone_sequence(9), data$x, data$y)
  data.table::set(data, 1:600, "y", 0)
  data.table::set(cuts, 1L, "at", 0.1)
  expect_identical(cells(stream), cells(update(monotone_sequence(9), people$x, people$y)))
  expect_equal(fitted(partreg(y ~ x, people, rule)), fitted(lm(y ~ third(x), people)))
})

test_that("other columns are found for their rows after the data is sorted", {
  # Many of these rows are equal in x and y.
  data <- transform(people, x = round(x, 1), y = round(y), d = xor(x >= 0.5, firm < 5))
  data <- data.table::copy(data)
  fit <- partreg(y ~ x, data, edges(0.45))
  step <- partreg(y ~ z, data, equal_count(4, breaks = 0), controls = ~ poly(age, 2))
  expected <- clustered(lm(y ~ 0 + I(x > 0.45), data))
  took <- data$z + data$w > 1
  data$took <- data.table::copy(took)
  fuzzy <- jump(step, fuzzy = took)
  outside <- took
  data.table::setorder(data.table::setDT(data), firm, age)
  for (copy in c(identity, reopened)) {
    expect_equal(clustered(copy(fit)), expected, ignore_attr = TRUE)
    expect_equal(jump(copy(step), fuzzy = took), fuzzy)
  }
  # A vector may be in either order.
  expect_refusal(jump(step, fuzzy = outside), "changed since the fit")
  data.table::set(data, 1L, "y", 99)
  expect_refusal(clustered(fit), "gone or has changed")
})

test_that("rows that cannot be told apart are not guessed at", {
  data <- data.table::as.data.table(transform(people, x = round(x, 1), y = round(y)))
  fits <- list(
    partreg(y ~ x, data, thirds, subset = age > 30), partreg(y ~ x, data, thirds, weights = 2 * w)
  )
  own <- partreg(y ~ x, data, thirds, subset = age > 30, cluster = firm, cov_type = "CR0")
  data.table::setorder(data, firm)
  for (fit in fits) expect_refusal(clustered(fit), "gone or has changed")
  expect_equal(sandwich::vcovCL(own, ~firm, cadjust = FALSE), vcov(own))
})

test_that("clusters are read from the data that was fitted, wherever the fit was made", {
  `%>%` <- magrittr::`%>%`
  older <- people[people$age > 30, ]
  parts <- split(people, people$age > 30)
  looped <- list()
  for (part in rev(parts)) looped <- c(looped, list(partreg(y ~ x, part, thirds)))
  fits <- list(
    partreg(y ~ x, people, thirds, subset = age > 30), looped[[1]],
    lapply(parts, function(data) partreg(y ~ x, data, thirds))[[2]],
    lapply(parts, partreg, formula = y ~ x, partition = thirds)[[2]],
    people %>% subset(age > 30) %>% partreg(y ~ x, ., thirds),
    do.call(partreg, list(y ~ x, older, thirds)),
    with(people, partreg(y ~ x, partition = thirds, subset = age > 30)),
    (function(data) partreg(y ~ x, data, thirds))(list2env(older))
  )
  expected <- clustered(lm(y ~ 0 + third(x), older))
  for (fit in fits) expect_equal(clustered(fit), expected, ignore_attr = TRUE)
  fit <- partreg(y ~ x, older, thirds)
  older$added <- older$firm
  expect_equal(sandwich::vcovCL(fit, ~added), expected, ignore_attr = TRUE)
  expect_error(sandwich::vcovCL(fit, ~absent), "'absent' not found")
  # A saved fit leaves its data behind.
  expect_refusal(clustered(reopened(fits[[3]])), "gone or has changed")
})

test_that("take-up is read from the data of a fit made in a function", {
  data <- transform(people, d = xor(x >= 0.5, firm < 5))
  make <- function(rows) partreg(y ~ x, rows, equal_count(4, breaks = 0.5))
  expect_equal(jump(make(data), fuzzy = d), jump(make(data), fuzzy = data$d, data = data))
})
