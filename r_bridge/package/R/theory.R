# Families of partitions, their counts and bounds, and a fit's conditions for consistency.

new_subject <- function(name, options, class = "partition_family") {
  subject <- structure(list(name = name, options = options), class = c(class, "partreg_theory"))
  python("theory", "check", list(subject = subject))
  subject
}

fixed_family <- function(k) new_subject("Fixed", list(k = k))

interval_family <- function(k) new_subject("Intervals", list(k = k))

voronoi_family <- function(k, d, scaled = FALSE) {
  new_subject("Voronoi", list(k = k, d = d, scaled = scaled))
}

tree_family <- function(k, d, oblique = TRUE) {
  new_subject("Trees", list(k = k, d = d, oblique = oblique))
}

cube_family <- function(width, d = NULL) new_subject("ShiftedCubes", list(width = width, d = d))

subject_call <- function(x) {
  if (!inherits(x, "partreg_theory")) {
    return(x)
  }
  as.call(c(as.name(x$name), lapply(Filter(Negate(is.null), x$options), subject_call)))
}

print.partreg_theory <- function(x, ...) {
  no_more_arguments(...)
  cat("<", deparse1(subject_call(x)), ">\n", sep = "")
  invisible(x)
}

as_family <- function(x) require_class(x, "partition_family", "a family such as interval_family(9)")

as_piecewise <- function(x) require_class(x, "piecewise", "the result of piecewise()")

evaluate <- function(subject, ...) python("theory", "evaluate", list(subject = subject, ...))

for_each_n <- function(subject, name, n, ...) {
  unlist(lapply(n, function(size) evaluate(subject, name = name, n = size, ...)))
}

cell_count <- function(family, radius = NULL) {
  if (is.null(radius)) {
    evaluate(as_family(family), name = "cell_count")
  } else {
    evaluate(as_family(family), name = "restricted_cell_count", radius = radius)
  }
}

partitioning_number <- function(family, n, digits = FALSE) {
  for_each_n(as_family(family), "partitioning_number", n, digits = digits)
}

log_partitioning_bound <- function(family, n) {
  for_each_n(as_family(family), "log_partitioning_bound", n)
}

piecewise <- function(family, envelope = 1, covering = NULL, radius = NULL) {
  options <- list(
    family = as_family(family), envelope = envelope, covering = covering, radius = radius
  )
  new_subject("Piecewise", options, "piecewise")
}

log_covering_bound <- function(functions, n, epsilon) {
  for_each_n(as_piecewise(functions), "log_covering_bound", n, epsilon = epsilon)
}

deviation_bound <- function(functions, n, t, summed = FALSE, log = FALSE) {
  name <- if (log) "log_deviation_bound" else "deviation_bound"
  for_each_n(as_piecewise(functions), name, n = n, t = t, summed = summed)
}

sample_size <- function(functions, t, alpha = 0.05, summed = FALSE) {
  evaluate(as_piecewise(functions), name = "sample_size", t = t, alpha = alpha, summed = summed)
}

conditions <- function(fit, gamma = NULL, delta = 0.05) {
  structure(ask(fit, "conditions", gamma = gamma, delta = delta), class = "partreg_conditions")
}

print.partreg_conditions <- function(x, ...) {
  no_more_arguments(...)
  cat(x$report, "\n", sep = "")
  invisible(x)
}

conditions_path <- function(fit, sizes = NULL, partition = NULL, gamma = NULL, delta = 0.05) {
  source <- as_fit(fit)$source
  if (is.null(source$frame)) fail("a fit that came from Python or from a file has no model frame")
  schedule <- NULL
  if (!is.null(partition)) {
    if (!is.function(partition) || is.null(sizes)) {
      fail("partition must be a function that gives the rule for n rows, and needs sizes")
    }
    schedule <- lapply(sizes, function(n) as_rule(partition(n)))
  }
  python("fits", "conditions_path", c(source$options, list(
    data = model_columns(source), schedule = schedule, sizes = if (length(sizes)) as.list(sizes),
    gamma = gamma, delta = delta
  )))
}
