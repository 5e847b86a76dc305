# Telling whether some data is what was fitted, and where the fitted rows now are in it.

variables_in <- function(data, names, env) {
  lapply(stats::setNames(nm = names), function(name) eval(as.name(name), data, env))
}

# Return how to evaluate a fit's response again, in the form that replayable() gives.
response_replay <- function(fit) {
  scope <- environment(fit$terms)
  named <- function(value) stats::setNames(list(value), names(fit$source$frame)[1])
  inputs <- setdiff(free_variables(fit$terms[[2]]), names(scope))
  list(calls = named(fit$terms[[2]]), inputs = named(inputs), scope = scope)
}

# Return those variables of a fit's frame that can be computed from `data`.
recomputed <- function(fit, data) {
  frame <- fit$source$frame
  inputs <- function(names) lapply(variables_in(data, names, home_of(fit)), mark_gaps)
  found <- list()
  for (part in c(list(response_replay(fit)), fit$replay)) {
    for (name in setdiff(names(part$calls), part$refused)) {
      found[[name]] <- or_null(eval(part$calls[[name]], inputs(part$inputs[[name]]), part$scope))
    }
  }
  # Of cbind(successes, failures), the frame has the successes.
  if (NCOL(y <- found[[names(frame)[1]]]) == 2) found[[names(frame)[1]]] <- y[, 1]
  plain <- intersect(names(frame), if (is.list(data)) names(data))
  found[plain] <- inputs(plain)
  found <- Filter(Negate(is.function), found)
  size <- if (is.data.frame(data)) nrow(data) else max(0, vapply(found, NROW, 0))
  Filter(function(value) NROW(value) == size, found)
}

# Number the distinct rows of some columns.
row_keys <- function(columns) {
  Reduce(init = 0, x = columns, function(keys, column) {
    pairs <- complex(real = keys, imaginary = match(column, column))
    match(pairs, pairs)
  })
}

# Return where each row of a frame now is, going by its values. Rows that are equal throughout the
# frame may change places, since each is as good as another.
rows_by_value <- function(frame, now) {
  vectors <- function(variables) {
    # poly() computes its columns in another way the second time.
    rounded <- lapply(variables, function(x) if (is.matrix(x) && is.double(x)) round(x, 8) else x)
    lapply(plain_columns(rounded, NROW(rounded[[1]])), as.vector)
  }
  keys <- row_keys(Map(c, vectors(frame[names(now)]), vectors(now)))
  own <- keys[seq_len(nrow(frame))]
  theirs <- keys[-seq_len(nrow(frame))]
  places <- which(theirs %in% own)
  if (identical(sort(own), sort(theirs[places])) && identical(own, row_keys(vectors(frame)))) {
    places[order(theirs[places])][rank(own, ties.method = "first")]
  }
}

# Return the `rows` of `data` that are those of a frame, and whether they have `moved`, or NULL if
# it is other data. `now` has the frame's variables, as `data` gives them.
locate_rows <- function(frame, data, now) {
  same <- function(rows) {
    agrees <- function(old, new) {
      isTRUE(all.equal(as.vector(old), as.vector(rows_of(new, rows)), tolerance = 1e-10))
    }
    length(rows) && !anyNA(rows) && all(mapply(agrees, frame[names(now)], now))
  }
  size <- NROW(now[[1]])
  labels <- if (is.data.frame(data)) attr(data, "row.names") else names(now[[1]])
  rows <- match(attr(frame, "row.names"), if (is.null(labels)) seq_len(size) else labels)
  moved <- !same(rows)
  if (moved) rows <- rows_by_value(frame, now)
  if (!moved || same(rows)) list(rows = rows, moved = moved, size = size)
}
