# Generics whose default methods would answer for another model, most often lm(y ~ x).

coeftest.partreg <- function(x, vcov. = NULL, df = NULL, ...) {
  no_more_arguments(...)
  require_own_errors(vcov., df)
  table <- coefficient_table(x)
  structure(
    coefficient_matrix(table),
    class = c("partreg_coeftest", "coeftest"), method = "t test of coefficients", df = table$df,
    nobs = x$nobs
  )
}

# lmtest's own method takes all the coefficients to have the same degrees of freedom.
confint.partreg_coeftest <- function(object, parm = TRUE, level = 0.95, ...) {
  no_more_arguments(...)
  margin <- object[, 2] * stats::qt(1 - alpha_of(level) / 2, attr(object, "df"))
  limits <- cbind(object[, 1] - margin, object[, 1] + margin)
  dimnames(limits) <- list(rownames(object), limit_names(level))
  limits[parm, , drop = FALSE]
}

coefci.partreg <- function(x, parm = NULL, level = 0.95, vcov. = NULL, df = NULL, ...) {
  require_own_errors(vcov., df)
  confint.partreg(x, if (is.null(parm)) TRUE else parm, level, ...)
}

require_own_errors <- function(vcov, df) {
  if (!is.null(vcov) || !is.null(df)) {
    fail("a fit has its own errors and degrees of freedom. Choose them with cov_type and cluster")
  }
}

refuse <- function(wanted, instead) {
  fail("%s is not available for a partreg fit. Use %s", wanted, instead)
}

no_design_matrix <- function(object, ...) {
  refuse("a design matrix, which lm()'s diagnostic tests need,", "diagnostics() or cells()")
}

no_nested_test <- function(object, ...) refuse("a test of nested models", "test_linear()")

no_deviance <- function(object, ...) refuse("the deviance, or sigma,", "residuals() or summary()")

no_other_covariance <- function(x, ...) {
  refuse("another package's covariance", "the arguments cov_type and cluster")
}
