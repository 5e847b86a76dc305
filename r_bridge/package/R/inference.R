# Tables, bands and tests that lm() has no word for.

# Python numbers cells from 0, and has -1 for none.
from_one <- function(table) {
  for (column in utils::tail(which(names(table) == "cell"), 1)) {
    table[[column]] <- replace(table[[column]], table[[column]] < 0, NA) + 1L
  }
  table
}

cells <- function(x, ...) UseMethod("cells")

cells.partreg <- function(x, ...) {
  no_more_arguments(...)
  from_one(ask(x, "table", name = "cells"))
}

diagnostics <- function(x, ...) UseMethod("diagnostics")

diagnostics.partreg <- function(x, ...) {
  no_more_arguments(...)
  from_one(ask(x, "table", name = "diagnostics"))
}

cell_quantiles <- function(fit, probs = c(0.25, 0.5, 0.75), level = 0.95) {
  from_one(ask(fit, "table", name = "cell_quantiles", q = probs, alpha = alpha_of(level)))
}

average <- function(fit, level = 0.95) one_estimate(fit, "average", level)

spread <- function(fit, level = 0.95) one_estimate(fit, "spread", level)

one_estimate <- function(fit, name, level) {
  ask(fit, "one_estimate", name = name, alpha = alpha_of(level))
}

scorecard <- function(fit) from_one(ask(fit, "table", name = "scorecard"))

cell_geometry <- function(fit) ask(fit, "geometry")

size_curve <- function(fit) ask(fit, "table", name = "size_curve")

conf_band <- function(fit, level = 0.95, deriv = 0, newdata = NULL) {
  new <- if (!is.null(newdata)) new_columns(fit, newdata, "model")
  ask(
    fit, "table",
    name = "conf_band", alpha = alpha_of(level), deriv = read_deriv(deriv), new = new
  )
}

as_htest <- function(fit, method, statistic, p_value, ...) {
  structure(class = "htest", list(
    method = method, data.name = deparse1(stats::formula(fit)), statistic = statistic,
    p.value = p_value, ...
  ))
}

curve_htest <- function(fit, test) {
  as_htest(fit, paste("Test that", test$null), c("sup t" = test$statistic), test$pvalue)
}

test_polynomial <- function(fit, degree) {
  curve_htest(fit, ask(fit, "curve_test", name = "test_polynomial", degree = degree))
}

test_shape <- function(fit, shape) {
  curve_htest(fit, ask(fit, "curve_test", name = "test_shape", shape = shape))
}

test_model <- function(fit, f) {
  values <- do.call(match.fun(f), unname(as.list(ask(fit, "tested_points"))))
  if (!is.numeric(values)) fail("f must return numbers, not %s", class(values)[1])
  curve_htest(fit, ask(fit, "model_test", values = as.double(values)))
}

test_bound <- function(fit, lower = NULL, upper = NULL, deriv = 0) {
  test <- ask(
    fit, "curve_test",
    name = "test_bound", lower = lower, upper = upper, deriv = read_deriv(deriv)
  )
  curve_htest(fit, test)
}

test_linear <- function(fit, restrictions, rhs = 0) {
  if (is.character(restrictions)) {
    chosen <- match(restrictions, names(fit$coefficients))
    if (anyNA(chosen)) fail("the fit has no coefficient '%s'", restrictions[is.na(chosen)][1])
    restrictions <- 1 * outer(chosen, seq_along(fit$coefficients), "==")
  }
  test <- ask(fit, "linear_test", matrix = rbind(restrictions), rhs = rhs)
  as_htest(
    fit, "Wald test of linear restrictions", c(F = test$fvalue), test$pvalue,
    parameter = c("num df" = test$df_num, "denom df" = test$df_denom)
  )
}

between_groups <- function(fit, name, groups, ...) {
  if (is.null(fit$by)) fail("the fit has no groups. Make it with by =")
  groups <- as.character(groups)
  chosen <- match(groups, names(fit$parts))
  if (anyNA(chosen)) fail("%s has no group '%s'", fit$by, groups[is.na(chosen)][1])
  ask(fit, "between_groups", name = name, groups = as.list(chosen), ...)
}

test_groups <- function(fit, groups = NULL, alternative = c("two.sided", "greater", "less"),
                        deriv = 0) {
  sides <- sub(".", "-", one_of("alternative", alternative, c("two.sided", "greater", "less")),
    fixed = TRUE
  )
  test <- between_groups(fit, "compare", groups, alternative = sides, deriv = read_deriv(deriv))
  curve_htest(fit, test)
}

difference_band <- function(fit, first, second, level = 0.95, deriv = 0) {
  between_groups(
    fit, "difference", c(first, second),
    alpha = alpha_of(level), deriv = read_deriv(deriv)
  )
}
