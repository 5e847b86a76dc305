# Forests. The methods that give a value for each row are those of any fit.

is_forest <- function(fit) inherits(fit, "partreg_forest")

require_forest <- function(fit, name) {
  if (!is_forest(as_fit(fit))) fail("%s is of a forest. Fit with partition = forest()", name)
}

importance <- function(x, ...) UseMethod("importance")

# ranger and randomForest have a function of this name, which attaching partreg may have hidden.
importance.default <- function(x, ...) {
  for (place in setdiff(utils::find("importance", mode = "function"), "package:partreg")) {
    if (startsWith(place, "package:")) {
      return(get("importance", place)(x, ...))
    }
  }
  as_fit(x)
}

importance.partreg <- function(x, ...) {
  no_more_arguments(...)
  require_forest(x, "importance()")
  found <- ask(x, "table", name = "importance")
  stats::setNames(found$importance, found$predictor)
}

partial_dependence <- function(fit, predictor) {
  require_forest(fit, "partial_dependence()")
  ask(fit, "table", name = "partial_dependence", predictor = predictor)
}

coef.partreg_forest <- function(object, ...) {
  no_more_arguments(...)
  ask(object, "table", name = "params")
}

print.partreg_forest <- function(x, digits = max(3, getOption("digits") - 3), ...) {
  no_more_arguments(...)
  print_call(x)
  found <- lapply(ask(x, "forest_measures"), format, digits = digits, big.mark = ",")
  cat(sprintf(
    "A forest of %s trees on %s rows. Out of bag, the RMSE is %s and R-squared %s.\n\n",
    found$trees, found$nobs, found$rmse, found$r.squared
  ))
  invisible(x)
}

summary.partreg_forest <- function(object, level = 0.95, ...) {
  no_more_arguments(...)
  found <- in_r_words(ask(object, "report", alpha = alpha_of(level)))
  structure(class = "summary.partreg_forest", c(
    list(call = object$call, terms = object$terms), found, ask(object, "forest_measures"),
    list(importance = sort(importance.partreg(object), decreasing = TRUE))
  ))
}

print.summary.partreg_forest <- function(x, max_rows = 60, ...) {
  no_more_arguments(...)
  print_facts(x, "Importance:")
  shares <- sprintf("%.1f%%", 100 * x$importance)
  print_rows(data.frame(term = names(x$importance), Share = shares), max_rows, NULL)
  print_notes(x)
}

tidy.partreg_forest <- function(x, ...) {
  no_more_arguments(...)
  shares <- importance.partreg(x)
  errors <- ask(x, "table", name = "importance_se")$se
  as_tidy(data.frame(term = names(shares), importance = unname(shares), std.error = errors))
}

glance.partreg_forest <- function(x, ...) {
  no_more_arguments(...)
  as_tidy(list2DF(ask(x, "forest_measures")))
}
