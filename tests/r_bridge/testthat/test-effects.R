test_that("effects and the baseline are lm()'s, and survive saving", {
  fit <- partreg(len ~ factor(dose), ToothGrowth, treatment = supp, cov_type = "nonrobust")
  peer <- lm(len ~ 0 + factor(dose) + factor(dose):supp, ToothGrowth)
  expect_equal(coef(summary(fit)), coef(summary(peer))[4:6, ], ignore_attr = TRUE)
  expect_equal(coef(summary(fit$baseline)), coef(summary(peer))[1:3, ], ignore_attr = TRUE)
  expect_equal(unname(coef(fit$baseline)), unname(coef(peer)[1:3]))
  expect_equal(residuals(fit), residuals(peer))
  expect_equal(predict(fit, data.frame(dose = 2)), coef(peer)[6], ignore_attr = TRUE)
  expect_equal(average(fit)$estimate, mean(coef(peer)[4:6]))
  again <- unserialize(serialize(fit, NULL))
  expect_equal(average(again), average(fit))
  expect_equal(cells(again$baseline), cells(fit$baseline))
  expect_error(average(partreg(len ~ dose, ToothGrowth)), "treatment")
})

test_that("at = 'zero' sets the columns to zero, and not the terms", {
  for (controls in c(~ poly(age, 2) + g, ~ scale(age) * g, ~ I(age + 3) + g)) {
    fit <- partreg(y ~ x, people, thirds, controls = controls, at = "zero")
    new <- data.frame(x = cells(fit)$x_mean, age = 0, g = "a")
    expect_equal(cells(fit)$estimate, unname(predict(fit, new)))
  }
})

test_that("a plot names the effect and draws a line at zero", {
  fit <- partreg(len ~ dose, ToothGrowth, treatment = supp)
  drawn <- ggplot2::autoplot(fit)
  expect_identical(drawn$labels$y, "effect of supp on len")
  expect_identical(ggplot2::layer_data(drawn, 2)$yintercept, 0)
})
