# A stable sequence is a plain value: its state, and its bound if that is an R function.

new_sequence <- function(state, variation = NULL) {
  structure(
    list(state = state, variation = if (is.function(variation)) detached(variation)),
    class = "stable_sequence"
  )
}

stable_sequence <- function(variation, method = "adaptive", empty = NULL, missing = "drop",
                            max_cells = NULL) {
  options <- list(variation = variation, method = method, empty = empty, missing = missing)
  options$max_cells <- max_cells
  new_sequence(python("sequences", "start", c(list(constructor = NULL), options)), variation)
}

monotone_sequence <- function(bound, ...) {
  new_sequence(python("sequences", "start", list(constructor = "monotone", bound = bound, ...)))
}

lipschitz_sequence <- function(constant, epsilon = NULL, ...) {
  options <- list(constructor = "lipschitz", constant = constant, epsilon = epsilon, ...)
  new_sequence(python("sequences", "start", options))
}

stored <- function(x) unclass(require_class(x, "stable_sequence", "a stable sequence"))

ask_sequence <- function(sequence, query, ...) {
  python("sequences", query, list(stored = stored(sequence), ...))
}

update.stable_sequence <- function(object, x, y, ...) {
  no_more_arguments(...)
  points <- plain_columns(list(x = x, y = y), length(x))
  new_sequence(ask_sequence(object, "update", points = points), object$variation)
}

merge.stable_sequence <- function(x, y, ...) {
  no_more_arguments(...)
  new_sequence(ask_sequence(x, "merge", other = stored(y)), x$variation)
}

predict.stable_sequence <- function(object, x, ...) {
  no_more_arguments(...)
  ask_sequence(object, "predict", points = plain_columns(list(x = x), length(x)))
}

discrepancy <- function(sequence, other) {
  ask_sequence(sequence, "discrepancy", other = stored(other))
}

cells.stable_sequence <- function(x, ...) {
  no_more_arguments(...)
  from_one(ask_sequence(x, "member", name = "cells"))
}

diagnostics.stable_sequence <- function(x, ...) {
  no_more_arguments(...)
  ask_sequence(x, "member", name = "diagnostics")
}

nobs.stable_sequence <- function(object, ...) {
  no_more_arguments(...)
  object$state$nobs
}

`$.stable_sequence` <- function(x, name) {
  switch(name,
    level = ,
    stalled = ,
    stopping_times = ask_sequence(x, "member", name = name),
    cells = cells(x),
    method = ,
    nobs = ,
    dropped = x$state[[name]],
    .subset2(x, name)
  )
}

print.stable_sequence <- function(x, ...) {
  no_more_arguments(...)
  level <- if (x$nobs > 0) sprintf(", level %d", x$level) else ""
  points <- format(x$nobs, big.mark = ",", scientific = FALSE)
  cat(sprintf("Stable sequence (%s): %s points%s\n", x$method, points, level))
  invisible(x)
}
