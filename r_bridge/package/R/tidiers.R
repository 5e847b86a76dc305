# broom's verbs. They are registered when the generics package is loaded.

as_tidy <- function(table) {
  if (requireNamespace("tibble", quietly = TRUE)) tibble::as_tibble(table) else table
}

# modelsummary hands all its own options to tidy() and glance(), most of which it applies itself.
in_modelsummary <- function() {
  "modelsummary" %in% vapply(sys.frames(), function(frame) environmentName(topenv(frame)), "")
}

with_covariance <- function(table, vcov, df, level) {
  known <- !is.na(table$estimate)
  if (!is.matrix(vcov) || !all(table$term[known] %in% rownames(vcov))) {
    fail("vcov must be a matrix whose rows and columns are named as the coefficients are")
  }
  table$std.error <- unname(sqrt(diag(vcov))[table$term])
  table$statistic <- table$estimate / table$std.error
  table$p.value <- 2 * stats::pt(-abs(table$statistic), df)
  margin <- stats::qt(1 - alpha_of(level) / 2, df) * table$std.error
  table[c("conf.low", "conf.high")] <- list(table$estimate - margin, table$estimate + margin)
  table
}

tidy.partreg <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
                         vcov = NULL, ...) {
  if (!in_modelsummary()) no_more_arguments(...)
  table <- coefficient_table(x, conf.level)
  limits <- c("conf.low", "conf.high")
  if (!is.null(vcov)) table <- with_covariance(table, vcov, usual_freedom(x, NULL), conf.level)
  if (exponentiate) table[c("estimate", limits)] <- exp(table[c("estimate", limits)])
  as_tidy(table[c(names(table)[1:5], if (conf.int) limits)])
}

likelihood_measures <- function(fit) {
  names <- stats::setNames(nm = c("sigma", "logLik", "AIC", "BIC", "deviance"))
  if (in_modelsummary()) {
    # It puts lm()'s criteria for log(y) on the scale of y, and then these would not compare.
    names <- c(names[-(3:4)], if (is.name(fit$terms[[2]])) c(aic = "AIC", bic = "BIC"))
  }
  # A sort has none of them, and a quantile no sigma.
  Filter(length, lapply(names, function(name) {
    measure <- getExportedValue("stats", name)
    tryCatch(as.double(measure(fit)), partreg_error = function(condition) NULL)
  }))
}

glance.partreg <- function(x, ...) {
  if (!in_modelsummary()) no_more_arguments(...)
  if (!is.null(x$by)) {
    totals <- data.frame(groups = length(x$parts), df.residual = x$df.residual, nobs = x$nobs)
    return(as_tidy(totals))
  }
  found <- summary.partreg(x)
  squares <- "R-squared" %in% names(found$facts)
  share <- if (squares) found[c("r.squared", "adj.r.squared")] else found["r.squared"]
  if (!squares) names(share) <- "pseudo.r.squared"
  as_tidy(data.frame(
    c(share, likelihood_measures(x)),
    cells = nrow(found$cells), df = found$df[1], df.residual = x$df.residual, nobs = x$nobs,
    vcov.type = found$cov_type
  ))
}

# The rows of `data` that a fit has values for: those of its model frame, or all with na.exclude.
matching_rows <- function(data, labels) {
  named <- is.character(attr(data, "row.names")) && all(labels %in% row.names(data))
  if (!named && nrow(data) == length(labels)) {
    return(seq_along(labels))
  }
  rows <- match(row.names(data), labels)
  if (sum(!is.na(rows)) < min(nrow(data), length(labels))) {
    fail("data does not have the rows that were fitted. Pass it as newdata")
  }
  rows
}

# Return successes as shares of their trials, or NULL if the data does not hold those.
as_shares <- function(y, trials, data) {
  if (is.null(trials)) {
    return(y)
  }
  total <- if (NCOL(y) == 2) rowSums(y) else data[[trials]]
  if (!is.null(total)) as.matrix(y)[, 1] / pmax(total, 1)
}

augmented_columns <- function(x, newdata, se_fit, interval, level) {
  added <- list(.fitted = if (is.null(newdata)) stats::fitted(x) else stats::predict(x, newdata))
  if (se_fit || interval != "none") {
    found <- stats::predict(x, newdata, se.fit = TRUE, interval = interval, level = level)
    if (interval != "none") added[c(".lower", ".upper")] <- list(found$fit[, 2], found$fit[, 3])
    if (se_fit) added$.se.fit <- found$se.fit
  }
  response <- stats::formula(x)[[2]]
  if (is.null(newdata)) {
    added$.resid <- stats::residuals(x)
  } else if (all(all.vars(response) %in% names(newdata))) {
    y <- eval(response, lapply(newdata, mark_gaps), environment(x$terms))
    name <- names(x$source$frame)[1]
    if (isTRUE(name %in% names(x$source$units))) y <- in_unit(y, x$source$units[[name]], name)
    y <- as_shares(response_numbers(x, y), x$source$options$trials, newdata)
    if (!is.null(y)) added$.resid <- as.double(y) - added$.fitted
  }
  if (!is_forest(x)) added$.cell <- stats::predict(x, newdata, type = "cell")
  added
}

augment.partreg <- function(x, data = stats::model.frame(x), newdata = NULL, se_fit = FALSE,
                            interval = c("none", "confidence", "prediction"), conf.level = 0.95,
                            ...) {
  no_more_arguments(...)
  interval <- match.arg(interval)
  if (is.null(newdata) && is.null(x$source$frame)) {
    # Nothing says which rows of `data` Python fitted, so they are all read as new.
    if (is.null(data)) fail("a fit that came from Python or from a file needs data or newdata")
    newdata <- data
  }
  added <- warning_once(augmented_columns(x, newdata, se_fit, interval, conf.level))
  table <- as.data.frame(if (is.null(newdata)) data else newdata)
  rows <- matching_rows(table, names(added$.fitted))
  attr(table, "terms") <- attr(table, "na.action") <- NULL
  table[names(added)] <- lapply(added, function(values) unname(values)[rows])
  if (is.character(attr(table, "row.names"))) table <- cbind(.rownames = row.names(table), table)
  as_tidy(table)
}
