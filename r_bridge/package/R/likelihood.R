# Likelihoods, deviances, and the tests between models that follow from them.

of_likelihood <- function(fit, name, ...) {
  python("likelihoods", name, list(handle = handle(fit), ...))
}

logLik.partreg <- function(object, ...) {
  no_more_arguments(...)
  found <- of_likelihood(object, "log_likelihood")
  structure(found$value, nobs = object$nobs, df = found$df, class = "logLik")
}

deviance.partreg <- function(object, ...) {
  no_more_arguments(...)
  of_likelihood(object, "deviance")
}

sigma.partreg <- function(object, ...) {
  no_more_arguments(...)
  of_likelihood(object, "sigma")
}

# Check the models of a test, and return what Python knows of each that is a fit of partreg.
tested_fits <- function(models, test) {
  for (name in setdiff(names(models), "")) fail("unused argument '%s' of %s", name, test)
  if (!all(vapply(models, inherits, NA, c("partreg", "lm")))) {
    fail("%s compares fitted models. Make the others with update()", test)
  }
  differ <- function(of) length(unique(lapply(models, of))) > 1
  if (differ(function(model) stats::formula(model)[[2]])) fail("the models' responses differ")
  own <- Filter(function(model) inherits(model, "partreg"), models)
  found <- lapply(own, of_likelihood, "tested")
  halves <- unique(lapply(found, `[[`, "halves"))
  if (differ(function(model) as.double(stats::nobs(model))) || length(halves) > 1) {
    fail("the models were not fitted to the same rows. An honest rule estimates on half of them")
  }
  found
}

anova.partreg <- function(object, ..., test = NULL) {
  models <- list(object, ...)
  found <- tested_fits(models, "anova()")
  own <- found[[1]]
  if (own$quantile) fail("a quantile fit has no analysis of variance. Use test_linear()")
  links <- vapply(Filter(function(model) inherits(model, "lm"), models), function(model) {
    !identical(unlist(stats::family(model)[1:2], use.names = FALSE), c("gaussian", "identity"))
  }, NA)
  methods <- unique(vapply(found, `[[`, "", "method"))
  if (length(methods) > 1 || any(links != own$link & methods != "Gaussian, identity link")) {
    fail("the models must have the same family")
  }
  if (is.null(test)) test <- if (own$known_dispersion) "Chisq" else "F"
  test <- one_of("test", test, c("F", "Chisq", "LRT"))
  table <- if (...length()) between_models(models, own, test) else term_by_term(object, own, test)
  title <- paste("Analysis of", if (own$link) "Deviance" else "Variance", "Table\n")
  caveat <- "The tests assume independent rows with the model's variance, whatever cov_type is."
  heading <- c(title, attr(table, "heading"), caveat)
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

# Return the changes from each model to the next, with their tests, under glm()'s names.
deviance_table <- function(df, deviance, scale, own, test) {
  table <- data.frame(
    "Resid. Df" = df, "Resid. Dev" = deviance, Df = c(NA, -diff(df)),
    Deviance = c(NA, -diff(deviance)), row.names = as.character(seq_along(df)), check.names = FALSE
  )
  stats::stat.anova(table, test, scale, if (own$known_dispersion) Inf else min(df))
}

between_models <- function(models, own, test) {
  df <- vapply(models, stats::df.residual, 0)
  deviance <- vapply(models, stats::deviance, 0)
  largest <- which.min(df)
  scale <- if (!own$link) {
    deviance[largest] / df[largest]
  } else if (inherits(models[[largest]], "glm")) {
    summary(models[[largest]])$dispersion
  } else if (own$known_dispersion) {
    1
  } else {
    stats::sigma(models[[largest]])^2
  }
  table <- deviance_table(df, deviance, scale, own, test)
  if (!own$link) names(table)[1:4] <- c("Res.Df", "RSS", "Df", "Sum of Sq")
  shown <- paste0("Model ", seq_along(models), ": ", vapply(models, model_name, ""))
  structure(table, heading = paste(shown, collapse = "\n"))
}

term_by_term <- function(fit, own, test) {
  variables <- if (!is.null(fit$source$frame)) as.list(variable_of_column(fit$source$frame))
  found <- of_likelihood(fit, "sequential", variables = variables)
  steps <- found$steps
  table <- deviance_table(steps$df, steps$deviance, found$scale, own, test)
  table <- table[c(3, 4, 1, 2, seq_along(table)[-(1:4)])]
  row.names(table) <- make.unique(steps$term)
  if (!own$link) {
    # lm() leaves out the constant, and ends with the residuals.
    table <- table[c(seq_len(nrow(table))[-1], 1), ]
    table[nrow(table), 1:2] <- utils::tail(steps[c("df", "deviance")], 1)
    row.names(table)[nrow(table)] <- "Residuals"
    squares <- list("Sum Sq" = table$Deviance, "Mean Sq" = table$Deviance / table$Df)
    table <- cbind(table[1], squares, table[-(1:4)])
    names(table)[names(table) == "F"] <- "F value"
  }
  structure(table, heading = paste("Response:", deparse1(stats::formula(fit)[[2]])))
}

# Fits with one formula can differ in their cells and controls, which only the call shows.
model_name <- function(model) {
  call <- if (inherits(model, "partreg")) model$call
  options <- as.list(call)[setdiff(names(call), c("", "formula", "data"))]
  shown <- vapply(options, function(option) deparse(option, 500, nlines = 1), "")
  toString(c(deparse1(stats::formula(model)), sprintf("%s = %s", names(shown), shown)))
}
