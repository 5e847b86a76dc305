# Finding a fit's data again, for other packages that read more of its columns.

# A fit does not keep the environment that it was made in, so its data is sought where it is used.
users_frame <- function() {
  own <- Filter(function(frame) identical(topenv(frame), globalenv()), sys.frames())
  if (length(own)) own[[length(own)]] else globalenv()
}

data_argument <- function(call) {
  if (identical(call[[1]], quote(fit_polynomial))) data_argument(call[[2]]) else call[["data"]]
}

# Return the rows of the data that are in the model frame, or NULL if it is not what was fitted.
fitted_data <- function(fit) {
  frame <- model.frame.partreg(fit)
  tryCatch(error = function(condition) NULL, {
    data <- as.data.frame(eval(data_argument(fit$call), users_frame()))
    rows <- match(attr(frame, "row.names"), attr(data, "row.names"))
    y <- eval(fit$terms[[2]], lapply(data, mark_gaps), environment(fit$terms))
    data <- data[rows, , drop = FALSE]
    plain <- intersect(names(frame), names(data))
    now <- c(list(if (is.matrix(y)) y[rows, 1] else y[rows]), lapply(data[plain], mark_gaps))
    same <- function(a, b) identical(as.vector(a), as.vector(b))
    if (!anyNA(rows) && all(mapply(same, now, c(frame[1], frame[plain])))) data
  })
}

# sandwich reads `cluster = ~ firm` through expand.model.frame(), which must get the design's rows.
getCall.partreg <- function(x, ...) {
  no_more_arguments(...)
  expanding <- identical(sys.function(sys.parent()), stats::expand.model.frame)
  if (!expanding || is.null(data_argument(x$call))) {
    return(x$call)
  }
  data <- fitted_data(x)
  if (is.null(data)) {
    fail("the data that was fitted is gone or has changed. Give a vector in place of the formula")
  }
  if (nrow(data) != x$nobs || !is.null(x$source$options$freq_weights)) {
    data <- data[match(names(x$y), row.names(data)), , drop = FALSE]
  }
  call("partreg", data = data)
}
