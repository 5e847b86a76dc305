# Return the value of code that must give exactly one warning.
once_warned <- function(code, text) {
  given <- capture_warnings(value <- code)
  expect_length(given, 1)
  expect_match(given, text)
  value
}

new <- transform(people[1:9, ], g = replace(g, 1:2, c("y", "z")))

test_that("a new level is a missing value, with one warning", {
  fits <- list(
    partreg(y ~ g, people), partreg(y ~ ordered(g), people),
    partreg(y ~ x, people, thirds, controls = ~ z * relevel(factor(g), "b")),
    partreg(y ~ x, people, thirds, absorb = ~g), partreg(y ~ x, people, thirds, by = g),
    partreg(y ~ x, people, thirds, controls = ~g, by = ~ I(firm %% 2)),
    through_file(partreg(y ~ x, people, thirds, controls = ~ factor(g)))
  )
  for (fit in fits) {
    expected <- c(NA, NA, unname(predict(fit, people[3:9, ])))
    for (rows in list(new, transform(new, g = factor(g)))) {
      expect_equal(unname(once_warned(predict(fit, rows), "treated as missing")), expected)
    }
    expect_equal(once_warned(broom::augment(fit, newdata = new), "missing")$.fitted, expected)
  }
  fit <- partreg(y ~ x, people, thirds, controls = ~g)
  limits <- once_warned(predict(fit, new, interval = "confidence"), "g in 2 rows, such as 'y'")
  expect_equal(limits[3:9, ], predict(fit, people[3:9, ], interval = "confidence"))
  # The warning comes at each call, and an unused level is not a new one.
  once_warned(predict(fit, new), "never saw")
  expect_no_warning(predict(fit, transform(new, g = factor(g))[3:9, ]))
})

test_that("trees and forests predict a new level as they do a gap", {
  gappy <- transform(new, g = replace(g, 1:2, NA))
  for (rule in list(tree(leaves = 4), forest(10, 2, 10))) {
    fit <- partreg(I(y + 3 * (g == "b")) ~ x + g, people, rule)
    found <- once_warned(predict(fit, new), "never saw")
    expect_false(anyNA(found))
    expect_equal(found, predict(update(fit, missing = "keep"), gappy))
  }
})

test_that("a misspelt control, effect or exposure is an error", {
  fit <- partreg(
    count ~ x, people, thirds,
    controls = ~ z + log(age), absorb = ~firm, family = poisson, exposure = 2 * w
  )
  slips <- c(z = "Z", age = "aeg", firm = "Firm", w = "W")
  for (each in list(fit, through_file(fit), update(fit, by = g))) {
    for (name in names(slips)) {
      rows <- stats::setNames(people, replace(names(people), names(people) == name, slips[[name]]))
      expect_refusal(predict(each, rows), sprintf("the new data has '%s'", slips[[name]]))
    }
  }
  curved <- partreg(y ~ x, people, thirds, controls = ~ poly(age, 2))
  expect_refusal(predict(curved, data.frame(x = 0.5, AGE = 30)), "has 'AGE'")
  expect_error(marginaleffects::predictions(curved, data.frame(x = 0.5, AGE = 30)), "has 'AGE'")
})

test_that("an absent control is held fixed, with one warning only beside unused columns", {
  fit <- partreg(y ~ x, people, thirds, controls = ~ z + log(age))
  held <- predict(lm(y ~ third(x) + z + log(age), people), transform(people, z = mean(z)))
  lacking <- people[names(people) != "z"]
  for (each in list(fit, through_file(fit))) {
    expect_equal(expect_no_warning(predict(each, people[c("x", "age")])), held)
    expect_equal(once_warned(predict(each, lacking), "lacks"), held)
    expect_no_warning(predict(each, transform(people, Z = 0)))
    expect_no_warning(predict(each, lacking, type = "cell"))
  }
  once_warned(broom::augment(fit, newdata = lacking, interval = "confidence"), "lacks")
  expect_no_warning(marginaleffects::comparisons(fit, people[1:3, c("x", "age")], "age"))
  groups <- update(fit, by = g)
  once_warned(predict(groups, lacking), "lacks")
  for (each in list(groups, groups$groups$a)) expect_no_warning(predict(each, people[c("x", "g")]))
})

test_that("a response of yes and no is 1 and 0", {
  data <- transform(people, text = ifelse(y > 0, "yes", "no"), w = replace(w, 1:5, 0))
  data$level <- factor(data$text, c("yes", "no"))
  peer <- lm(y > 0 ~ third(x), data, weights = w)
  for (formula in c(text ~ x, level ~ x, factor(text) ~ x)) {
    fit <- partreg(formula, data, thirds, weights = w)
    expect_equal(residuals(reopened(fit)), residuals(peer))
    expect_equal(broom::augment(fit, newdata = data)$.resid, unname(residuals(peer)))
  }
  logit <- partreg(text ~ x, data, thirds, family = binomial)
  expect_equal(fitted(logit), fitted(glm(y > 0 ~ third(x), binomial, data)))
  # With this family, a factor's first level is failure, whichever levels new data has.
  logit <- update(logit, level ~ .)
  peer <- glm(level ~ third(x), binomial, data)
  second <- droplevels(data[data$level == "no", ])
  expected <- residuals(peer, "response")[row.names(second)]
  expect_equal(broom::augment(logit, newdata = second)$.resid, unname(expected))
})

test_that("an ordered factor is cut along its order", {
  grades <- c("poor", "fair", "good", "best")
  data <- transform(people, grade = ordered(grades[ceiling(rank(x, "keep", "first") / 150)], grades))
  halves <- partreg(y ~ grade, data, equal_count(2))
  expect_equal(fitted(halves), fitted(lm(y ~ I(grade > "fair"), data)))
  means <- tapply(-data$y, data$grade, mean)
  rising <- partreg(-y ~ grade, data, isotonic())
  expect_equal(unname(predict(rising, data.frame(grade = grades))), isoreg(means)$yf)
  # Without the order, one split would set "fair" apart.
  data$bump <- 5 * (data$grade == "fair") + (data$grade > "fair") * 0.1 + data$z / 9
  split <- partreg(bump ~ grade, data, tree(leaves = 2, honest = FALSE))
  expect_equal(fitted(split), fitted(lm(bump ~ I(grade > "fair"), data)))
  withr::local_pdf(NULL)
  for (fit in list(halves, rising, split)) {
    expect_equal(predict(reopened(fit), data), fitted(fit))
    expect_gt(nrow(plot(fit)), 1)
    expect_no_error(print(ggplot2::autoplot(fit)))
  }
})
