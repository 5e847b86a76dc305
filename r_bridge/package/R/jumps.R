# Jumps at breaks, and the polynomial beside a fit's cells.

jump <- function(fit, deriv = 0, fuzzy = NULL, bandwidth = NULL, bias_bandwidth = NULL,
                 level = 0.95, data = NULL) {
  take_up <- read_take_up(fit, substitute(fuzzy), data, parent.frame())
  ask(
    fit, "table",
    name = "jump", deriv = deriv, fuzzy = take_up, bandwidth = bandwidth,
    bias_bandwidth = bias_bandwidth, alpha = alpha_of(level)
  )
}

# A fit keeps only the variables of its model, so take-up is matched to its rows by their names.
read_take_up <- function(fit, expression, data, env) {
  if (is.null(expression)) {
    return(NULL)
  }
  frame <- opened(fit)$frame
  if (is.null(data)) data <- eval(data_argument(fit$call), env)
  columns <- read_side("fuzzy", expression, data, env, NROW(data))$frame
  if (!length(columns)) {
    return(NULL)
  }
  if (length(columns) > 1) fail("fuzzy takes one variable, not %d", length(columns))
  value <- columns[[1]]
  if (is.data.frame(data) && !is.null(frame)) {
    if (NROW(value) != nrow(data)) {
      fail("fuzzy has %d values, but the data has %d rows", NROW(value), nrow(data))
    }
    rows <- match(attr(frame, "row.names"), attr(data, "row.names"))
    x <- new_columns(fit, data, "model")
    if (!isTRUE(all.equal(as.double(x[[1]][rows]), as.double(frame[[names(x)]])))) {
      fail("the data has changed since the fit, so fuzzy would not match. Fit again")
    }
    value <- value[rows]
  }
  plain_columns(list(fuzzy = value), NROW(value))
}

fit_polynomial <- function(fit, degree) {
  made <- python("fits", "polynomial", list(token = handle(fit)$token, degree = degree))
  source <- list2env(as.list(fit$source), parent = emptyenv())
  source$saved <- NULL
  source$polynomial <- TRUE
  attach_token(source, made$token)
  fields <- unclass(fit)[names(fit) %in% c("terms", "replay", "categories")]
  fields$replay$within <- NULL
  if (!is.null(fit$call)) fields$call <- call("fit_polynomial", fit$call, degree = degree)
  found <- new_fit(source, made, fields)
  if (!is.null(fit$group)) found <- found$groups[[fit$group]]
  if (isTRUE(fit$untreated)) found$baseline else found
}
