released <- readRDS(test_path("fixtures", "version-0.2.0.rds"))
corrected <- c("singletons", "by_absorb", "labelled", "difftime", "integer64")

# The text of a cell's rule may be printed with other digits, so it is not compared.
expect_as_released <- function(name, fit = released$fits[[name]]) {
  given <- released$answers[[name]]
  same <- function(found, expected) expect_equal(found, expected, tolerance = 1e-7, label = name)
  same(unname(coef(fit)), unname(given$coefficients))
  same(unname(confint(fit)), unname(given$limits))
  same(nobs(fit), given$nobs)
  same(cells(fit)[c("cell", "n", "estimate", "se")], given$cells[c("cell", "n", "estimate", "se")])
  same(predict(fit, released$new), given$predicted)
  same(predict(fit, type = "cell"), given$cell)
  same(residuals(fit), given$residuals)
}

test_that("the fits that version 0.2.0 saved give the answers that they gave", {
  for (name in setdiff(names(released$fits), corrected)) expect_as_released(name)
})

test_that("a sequence that version 0.2.0 saved resumes", {
  resumed <- cells(update(released$stream, released$rows$z, released$rows$y))
  expect_equal(resumed[c("n", "estimate")], released$resumed[c("n", "estimate")])
})
