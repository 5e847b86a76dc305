# The design matrix, and what the packages sandwich and lmtest build on it.

# Return one of r_bridge/linear.py's tables, which have a row for each row behind the estimates.
linear_part <- function(fit, name, asked) {
  found <- ask(fit, "linear_part", name = name, asked = asked)
  list(values = found$values, labels = row_labels(fit, positions(found)))
}

linear_matrix <- function(fit, name, asked) {
  columns(linear_part(fit, name, asked), names(fit$coefficients))
}

model.matrix.partreg <- function(object, ...) {
  no_more_arguments(...)
  linear_matrix(object, "design", "model.matrix()")
}

hatvalues.partreg <- function(model, ...) {
  no_more_arguments(...)
  found <- column(linear_part(model, "leverage", "hatvalues()"))
  frame <- model.frame.partreg(model)
  if (!identical(names(found), row.names(frame))) {
    return(found)
  }
  # As in lm(), a row that na.exclude left out has no leverage.
  found <- stats::naresid(model$na.action, found)
  replace(found, is.na(found), 0)
}

estfun.partreg <- function(x, ...) {
  no_more_arguments(...)
  linear_matrix(x, "scores", "estfun()")[, !is.na(x$coefficients), drop = FALSE]
}

bread.partreg <- function(x, ...) {
  no_more_arguments(...)
  by_coefficient(x, ask(x, "linear_part", name = "bread", asked = "bread()")$values, FALSE)
}

no_bootstrap <- function(x, ...) {
  fail("a resample would get other cells, so their estimates cannot be compared. Use vcovCL()")
}

# Another covariance has the degrees of freedom that lmtest gives lm() and glm().
usual_freedom <- function(fit, df) {
  if (!is.null(df)) df else if (of_likelihood(fit, "tested")$link) Inf else fit$df.residual
}

coeftest.partreg <- function(x, vcov. = NULL, df = NULL, ...) {
  if (!is.null(vcov.) || !is.null(df)) {
    return(lmtest::coeftest.default(x, vcov., usual_freedom(x, df), ...))
  }
  no_more_arguments(...)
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
  if (!is.null(vcov.) || !is.null(df)) {
    return(lmtest::coefci.default(x, parm, level, vcov., usual_freedom(x, df), ...))
  }
  confint.partreg(x, if (is.null(parm)) TRUE else parm, level, ...)
}

two_or_more <- function(models, test) {
  found <- tested_fits(models, test)
  if (length(models) < 2) fail("%s needs a second model. anova() tests the terms of one", test)
  found
}

lrtest.partreg <- function(object, ..., name = NULL) {
  two_or_more(list(object, ...), "lrtest()")
  # lmtest would take a model of another class for a change to the one before it.
  models <- lapply(list(object, ...), function(model) {
    structure(class = "partreg_tested", list(
      logLik = stats::logLik(model), nobs = stats::nobs(model),
      name = if (is.null(name)) model_name(model) else name(model)
    ))
  })
  do.call(lmtest::lrtest.default, c(models, name = function(model) model$name))
}

logLik.partreg_tested <- function(object, ...) {
  no_more_arguments(...)
  object$logLik
}

# lmtest finds the restrictions from the coefficients' names, which do not tell splines apart.
waldtest.partreg <- function(object, ..., vcov = NULL, test = c("F", "Chisq"), name = NULL) {
  found <- two_or_more(list(object, ...), "waldtest()")
  table <- if (length(found) > ...length() && length(unique(lapply(found, `[[`, "spline"))) == 1) {
    lmtest::waldtest.default(
      object, ...,
      vcov = vcov, test = match.arg(test), name = if (is.null(name)) model_name else name
    )
  }
  if (is.null(table) || any(table$Df[-1] != -diff(table$Res.Df))) {
    fail("waldtest() needs fits with the same cells, spline and absorbed effects. Use anova()")
  }
  table
}
