# Whole objects, to and from Python.

adopted_fit <- function(made) {
  release_discarded()
  source <- new.env(parent = emptyenv())
  attach_token(source, made$token)
  formula <- call("~", as.name(made$response), sum_of(made$predictors))
  new_fit(source, made, list(terms = stats::terms(eval(formula, globalenv()))))
}

as_object <- function(parts) {
  switch(names(parts)[1],
    fit = adopted_fit(parts$fit),
    sequence = new_sequence(parts$sequence),
    frame = `row.names<-`(parts$frame, parts$labels)
  )
}

crossing_columns <- function(x) plain_columns(Filter(can_cross, as.list(x)), nrow(x))

as_parts <- function(x) {
  if (inherits(x, "stable_sequence")) {
    list(sequence = stored(x))
  } else if (is.data.frame(x)) {
    parts <- list(frame = crossing_columns(x))
    labels <- attr(x, "row.names")
    if (is.character(labels)) parts$labels <- list2DF(list(labels = labels))
    parts
  } else {
    list(fit = handle(x))
  }
}

# r_bridge.to_r() and r_bridge.to_python() call these two.
import_object <- function(message) as_object(decode(message))

export_object <- function(x) encode(as_parts(x))

# A model in Python reads a data frame through these, so that only its own columns cross.
export_outline <- function(x) {
  parts <- as_parts(x)
  encode(list(names = as.list(names(parts$frame)), rows = nrow(x), labels = parts$labels))
}

export_column <- function(columns, position) encode(columns[position])

reticulate_server <- function(instead) {
  ensure_python()
  if (is.null(session$server)) fail("R is running inside Python. Call %s there", instead)
  session$server
}

as_python <- function(x) {
  server <- reticulate_server("r_bridge.to_python()")
  reticulate::py_call(server$import_object, export_object(x))
}

from_python <- function(x) import_object(reticulate_server("r_bridge.to_r()")$export_object(x))

write_partreg <- function(x, file, keep_data = FALSE) {
  if (is.data.frame(x)) fail("x must be a fit or a stable sequence, not a data frame")
  options <- list(parts = as_parts(x), path = path.expand(file), keep_data = keep_data)
  python("exchange", "write", options)
  invisible(x)
}

read_partreg <- function(file, variation = NULL, trusted = FALSE) {
  options <- list(path = path.expand(file), variation = variation, trusted = trusted)
  found <- as_object(python("exchange", "read", options))
  if (is.function(variation)) new_sequence(found$state, variation) else found
}
