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

# A fit keeps only the variables of its model, so take-up is read from its data.
read_take_up <- function(fit, expression, data, env) {
  if (is.null(expression)) {
    return(NULL)
  }
  read <- function(data) {
    # Where a fit was given no data, its environment must not hide the caller's variables.
    if (is.environment(data) && is.null(data_argument(fit$call))) data <- NULL
    read_side("fuzzy", expression, data, env, NROW(data))
  }
  columns <- if (is.null(opened(fit)$frame)) {
    read(data)$frame
  } else {
    finders <- if (is.null(data)) c(data_finders(fit, env), function() fit$source$frame)
    found <- read_fitted_data(fit, read, c(finders, function() data))
    if (is.null(found)) {
      fail("the data is gone or has changed since the fit, so fuzzy would not match. Give data =")
    }
    found
  }
  if (length(columns) > 1) fail("fuzzy takes one variable, not %d", length(columns))
  if (length(columns)) plain_columns(list(fuzzy = columns[[1]]), NROW(columns[[1]]))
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
