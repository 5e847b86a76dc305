# Methods that give a value for each row, of new data or of the fit's own.

# Spread what Python found over `count` rows, with NA in those that it left out.
over_rows <- function(found, count) {
  if (is.null(found$rows) && nrow(found$values) == count) {
    return(found$values)
  }
  values <- matrix(NA_real_, count, ncol(found$values))
  values[positions(found), ] <- found$values
  values
}

positions <- function(found) {
  if (is.null(found$rows)) seq_len(nrow(found$values)) else found$rows
}

row_labels <- function(fit, rows) {
  if (is.null(fit$source$frame)) rows else attr(fit$source$frame, "row.names")[rows]
}

# Return a matrix of values for the rows that new_columns() gave.
new_values <- function(.fit, .name, .new, ...) {
  unused <- as.list(attr(.new, "unused"))
  over_rows(ask(.fit, "by_row", name = .name, new = .new, unused = unused, ...), nrow(.new))
}

# Python drops the rows of weight 0, where lm() gives them fitted values. They are read as new data.
fill_weightless <- function(values, fit, name, ...) {
  source <- fit$source
  factors <- unlist(source$options[c("weights", "freq_weights", "trials")])
  weights <- Reduce(`*`, lapply(source$frame[factors], as.double), 1)
  rows <- setdiff(which(weights == 0), source$skipped)
  if (!length(rows)) {
    return(values)
  }
  data <- model_columns(source)
  new <- data[rows, , drop = FALSE]
  labelled <- names(data)[vapply(data, is_category, NA) & seq_along(data) > 1]
  for (key in union(labelled, unlist(source$options[c("absorb", "by")]))) {
    seen <- data[[key]][setdiff(which(weights > 0), source$skipped)]
    new[[key]][!new[[key]] %in% seen] <- NA
  }
  asked <- if (name %in% c("fittedvalues", "resid", "oob_prediction")) "predict" else name
  found <- new_values(fit, asked, new, ...)
  if (name == "resid") {
    found <- as_shares(response_numbers(fit, data[[1]]), source$options$trials, data)[rows] - found
  }
  values[rows, ] <- found
  values
}

# Return the `values` of the training rows and their `labels`, padded as na.exclude asks if `pad`.
training_rows <- function(fit, name, ..., pad = TRUE) {
  found <- ask(fit, "by_row", name = name, new = NULL, ...)
  frame <- fit$source$frame
  if (is.null(frame) || !is.null(fit$group)) {
    rows <- positions(found)
    order <- if (is.numeric(rows) && !is.null(fit$by)) order(rows) else seq_along(rows)
    values <- found$values[order, , drop = FALSE]
    return(list(values = values, labels = row_labels(fit, rows[order])))
  }
  values <- fill_weightless(over_rows(found, nrow(frame)), fit, name, ...)
  labels <- attr(frame, "row.names")
  skipped <- fit$source$skipped
  padded <- pad && inherits(fit$na.action, "exclude")
  if (length(skipped) && !padded) {
    values <- values[-skipped, , drop = FALSE]
    labels <- labels[-skipped]
  } else if (padded && !length(skipped)) {
    values <- stats::napredict(fit$na.action, `rownames<-`(values, labels))
    labels <- rownames(values)
  }
  list(values = values, labels = labels)
}

by_row <- function(fit, newdata, name, ...) {
  if (is.null(newdata)) {
    return(training_rows(fit, name, ...))
  }
  new <- new_columns(fit, newdata)
  values <- new_values(fit, name, new, ...)
  list(values = values, labels = attr(if (is.data.frame(newdata)) newdata else new, "row.names"))
}

# Labels go on last. R turns a million numbers into names lazily, unless they are subset.
column <- function(rows, index = 1) {
  values <- if (ncol(rows$values) == 1) drop(rows$values) else rows$values[, index]
  names(values) <- rows$labels
  values
}

columns <- function(rows, names) {
  values <- rows$values
  if (ncol(values) > length(names)) values <- values[, seq_along(names), drop = FALSE]
  `dimnames<-`(values, list(rows$labels, names))
}

fitted.partreg <- function(object, ...) {
  no_more_arguments(...)
  column(training_rows(object, "fittedvalues"))
}

residuals.partreg <- function(object, type = "response", ...) {
  no_more_arguments(...)
  one_of("type", type, "response")
  column(training_rows(object, "resid"))
}

read_deriv <- function(deriv) if (is.null(names(deriv))) deriv else as.list(deriv)

predict.partreg <- function(object, newdata = NULL, se.fit = FALSE,
                            interval = c("none", "confidence", "prediction"), level = 0.95,
                            type = c("response", "link", "cell"), deriv = 0, smooth = FALSE,
                            ...) {
  no_more_arguments(...)
  interval <- one_of("interval", interval, c("none", "confidence", "prediction"))
  plain <- !se.fit && interval == "none"
  deriv <- read_deriv(deriv)
  type <- one_of("type", type, c("response", "link", "cell"))
  if (type == "cell") {
    if (!plain || !identical(deriv, 0) || !isFALSE(smooth)) {
      fail("cell numbers have no se.fit, interval, deriv or smooth")
    }
    rows <- by_row(object, newdata, "apply")
    return(stats::setNames(from_one(list(cell = as.integer(rows$values)))$cell, rows$labels))
  }
  if (plain && type == "link") {
    return(column(by_row(object, newdata, "curve", link = TRUE, deriv = deriv, smooth = smooth)))
  }
  if (plain) {
    return(column(by_row(object, newdata, "predict", deriv = deriv, smooth = smooth)))
  }
  if (!isFALSE(smooth)) fail("smooth = TRUE has no se.fit or interval")
  rows <- by_row(
    object, newdata, "intervals",
    deriv = deriv, obs = interval == "prediction", alpha = alpha_of(level), se = se.fit,
    link = type == "link"
  )
  fit <- if (interval == "none") column(rows) else columns(rows, c("fit", "lwr", "upr"))
  if (se.fit) list(fit = fit, se.fit = column(rows, 4), df = column(rows, 5)) else fit
}

percent <- function(share, sep = "") paste(formatC(100 * share, format = "fg"), "%", sep = sep)

quantile.partreg <- function(x, probs = c(0.25, 0.5, 0.75), newdata = NULL, ...) {
  no_more_arguments(...)
  columns(by_row(x, newdata, "quantile", q = probs), percent(probs))
}

cdf <- function(fit, values, newdata = NULL) {
  columns(by_row(fit, newdata, "cdf", values = values), values)
}
