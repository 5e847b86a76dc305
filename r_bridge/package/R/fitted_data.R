# Finding a fit's data again, to read columns that its model does not use.

# Return a reference to where a fit was made, which lasts as long as the fit but is never saved.
# serialize() writes only the name of an environment that looks like a namespace.
unsaved_origin <- function(data, env) {
  namespace <- list2env(list(spec = c(name = "base")), parent = emptyenv())
  origin <- list(given_data = data, formula_env = env, .__NAMESPACE__. = namespace)
  list2env(origin, parent = emptyenv())
}

# Without its origin, a fit's data is sought where the fit is used.
users_frames <- function() {
  own <- Filter(function(frame) identical(topenv(frame), globalenv()), as.list(sys.frames()))
  c(rev(own), globalenv())
}

home_of <- function(fit) {
  env <- fit$source$origin$formula_env
  if (is.null(env)) users_frames()[[1]] else env
}

data_argument <- function(call) {
  if (identical(call[[1]], quote(fit_polynomial))) data_argument(call[[2]]) else call[["data"]]
}

# Return functions that each give what may be a fit's data, the likeliest first.
data_finders <- function(fit, caller = NULL) {
  code <- data_argument(fit$call)
  given <- function() fit$source$origin$given_data
  in_scope <- lapply(unique(c(home_of(fit), caller, users_frames())), function(env) {
    function() if (is.null(code)) env else or_null(eval(code, env))
  })
  # A variable may have gained columns since the fit, but a call would have to be run again.
  if (is.name(code)) c(in_scope, given) else c(given, in_scope)
}

# Return more variables of a fit's data, in the rows of its frame, or NULL if the data is gone.
# `read` takes the data, and returns a `frame` of values and the `variables` that they come from.
read_fitted_data <- function(fit, read, finders) {
  frame <- opened(fit)$frame
  problem <- NULL
  versions <- 0
  for (find in finders) {
    data <- find()
    now <- if (is.list(data) || is.environment(data)) suppressWarnings(recomputed(fit, data))
    if (!any(c(names(frame)[1], names(fit$replay$model$calls)) %in% names(now))) next
    versions <- versions + 1
    place <- locate_rows(frame, data, now)
    if (is.null(place)) next
    found <- tryCatch(read(data), error = identity)
    if (inherits(found, "error")) {
      if (versions == 1 && !identical(data, frame)) problem <- found
    } else if (is_inside(found, data) || versions == 1 && !place$moved) {
      return(in_fitted_rows(found$frame, place, frame))
    }
  }
  if (!is.null(problem)) stop(problem)
}

# Once the data has changed, nothing tells the order of a vector from outside it.
is_inside <- function(found, data) {
  columns <- if (is.list(data)) names(data)
  is.null(found) || length(found$variables) && all(found$variables %in% columns)
}

in_fitted_rows <- function(values, place, frame) {
  for (name in names(values)[vapply(values, NROW, 0) != place$size]) {
    fail("%s has %d values, but the data has %d rows", name, NROW(values[[name]]), place$size)
  }
  rows <- lapply(values, rows_of, place$rows)
  structure(rows, class = "data.frame", row.names = attr(frame, "row.names"))
}

# Return the data's columns and the `wanted` variables, in the rows of the model frame.
fitted_data <- function(fit, wanted, finders = data_finders(fit)) {
  found <- read_fitted_data(fit, finders = finders, function(data) {
    columns <- if (is.data.frame(data)) as.list(data)
    others <- setdiff(c(response_replay(fit)$inputs[[1]], wanted), names(columns))
    values <- c(columns, variables_in(data, others, home_of(fit)))
    list(frame = values, variables = names(values))
  })
  rows <- match(attr(model.frame.partreg(fit), "row.names"), attr(found, "row.names"))
  if (!is.null(found)) found[rows, , drop = FALSE]
}

# sandwich reads `cluster = ~ firm` through expand.model.frame(), which must get the design's rows.
getCall.partreg <- function(x, ...) {
  no_more_arguments(...)
  expanding <- identical(sys.function(sys.parent()), stats::expand.model.frame)
  if (!expanding || is.null(x$source$frame)) {
    return(x$call)
  }
  extras <- get("extras", sys.frame(sys.parent()))
  extras <- if (is.character(extras)) stats::reformulate(extras) else stats::as.formula(extras)
  extras <- as.character(Filter(is.name, as.list(attr(stats::terms(extras), "variables"))[-1]))
  finders <- c(data_finders(x), function() x$source$frame)
  data <- fitted_data(x, c(unlist(x$replay$model$inputs), extras), finders)
  if (is.null(data)) {
    fail("the data that was fitted is gone or has changed. Give a vector in place of the formula")
  }
  if (nrow(data) != x$nobs || !is.null(x$source$options$freq_weights)) {
    data <- data[match(names(x$y), row.names(data)), , drop = FALSE]
  }
  call("partreg", data = data)
}
