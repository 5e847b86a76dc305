# Evaluating formulas as lm() does.

# The options of partreg() that have a value for each row.
column_options <- c(
  "controls", "absorb", "weights", "freq_weights", "trials", "exposure", "treatment", "by",
  "cluster", "strata", "time"
)

sum_of <- function(names) {
  Reduce(function(left, right) call("+", left, right), lapply(names, as.name))
}

# Return the variables of a formula, its terms as vectors of their names, and how to replay them.
read_formula <- function(formula, data, dot = data) {
  terms <- stats::terms(formula, data = dot)
  if (!is.null(attr(terms, "offset"))) {
    fail("offset() is not supported. With a log link, use exposure =")
  }
  marked <- with_gaps_marked(terms, data, environment(formula))
  environment(terms) <- marked$env
  frame <- stats::model.frame(terms, marked$data, na.action = stats::na.pass)
  terms <- attr(frame, "terms")
  factors <- attr(terms, "factors")
  products <- lapply(seq_along(labels(terms)), function(term) names(frame)[factors[, term] > 0])
  used <- names(frame) %in% unlist(products) | seq_along(frame) == attr(terms, "response")
  calls <- stats::setNames(as.list(attr(terms, "predvars"))[-1], names(frame))
  replay <- replayable(calls[used], frame[used], marked$data, marked$env, nrow(frame))
  for (name in names(frame)[used]) frame[[name]] <- with_baseline(frame[[name]], calls[[name]])
  environment(terms) <- replay$scope
  list(
    frame = frame[used], products = products, terms = terms, replay = replay,
    variables = all.vars(terms)
  )
}

# Return `data` and `env` with gaps marked in the variables that some code reads, since a term such
# as log(x) would lose the class that tells them.
with_gaps_marked <- function(code, data, env) {
  env <- new.env(parent = if (is.environment(data)) data else env)
  if (is.environment(data)) data <- NULL
  for (name in all.vars(code)) {
    value <- data[[name]]
    if (is.object(value)) data[[name]] <- mark_gaps(value)
    if (is.null(value) && is.object(value <- get0(name, env))) env[[name]] <- mark_gaps(value)
  }
  list(data = data, env = env)
}

# Read an option that is an expression for a vector, a one-sided formula, or names of columns.
read_side <- function(option, expression, data, env, rows) {
  marked <- with_gaps_marked(expression, data, env)
  value <- eval(expression, marked$data, marked$env)
  if (is.character(value) && length(value) <= 2 && length(value) != rows) {
    value <- eval(call("~", sum_of(value)), env)
  }
  if (is.null(value)) {
    NULL
  } else if (inherits(value, "formula")) {
    if (length(value) != 2) fail("%s must be a one-sided formula, such as ~ g", option)
    side <- read_formula(value, data)
    if (any(lengths(side$products) > 1)) fail("in %s, write a:b as interaction(a, b)", option)
    side
  } else if (is.data.frame(value)) {
    list(frame = as.list(value))
  } else {
    if (!is.language(expression)) {
      expression <- as.name(option)
      marked$env[[option]] <- value
    }
    if (option == "exposure") expression <- as_column(expression, value, data)
    # In a file, a name in the form of a call tells a term from a column.
    shown <- if (option == "exposure" && is.call(expression)) call("I", expression) else expression
    calls <- stats::setNames(list(expression), deparse1(shown))
    frame <- stats::setNames(list(value), names(calls))
    replayed <- option %in% c("by", "exposure") && NROW(value) == rows
    list(
      frame = frame, variables = all.vars(expression),
      replay = if (replayed) replayable(calls, frame, marked$data, marked$env, rows)
    )
  }
}

# Return `data$years` as `years`, which new data can give.
as_column <- function(code, value, data) {
  name <- if (is.call(code) && identical(code[[1]], as.name("$"))) as.character(code[[3]])
  if (length(name) && identical(data[[name]], value)) as.name(name) else code
}

read_adjustment <- function(option, formula, data, model) {
  if (is.null(formula)) {
    return(NULL)
  }
  if (!inherits(formula, "formula") || length(formula) != 2) {
    fail("%s must be a one-sided formula, such as ~ age + state", option)
  }
  others <- if (is.list(data)) as.list(data)[setdiff(names(data), unlist(model$replay$inputs))]
  read_formula(formula, data, others)
}

# Copy the variables of every part to one frame, and keep the rows that `subset` asks for.
join_parts <- function(parts, subset) {
  frame <- parts$model$frame
  for (option in names(parts)[-1]) {
    for (name in names(parts[[option]]$frame)) {
      column <- parts[[option]]$frame[[name]]
      if (NROW(column) != nrow(frame)) {
        fail("%s has %d values, but the data has %d rows", option, NROW(column), nrow(frame))
      }
      if (name %in% names(frame) && !identical(as.vector(frame[[name]]), as.vector(column))) {
        fail("%s means different values in %s and elsewhere in the model", name, option)
      }
      frame[[name]] <- column
    }
  }
  for (name in names(Filter(is.object, as.list(frame)))) frame[[name]] <- mark_gaps(frame[[name]])
  copied(if (is.null(subset)) frame else frame[subset, , drop = FALSE])
}

# na.omit() and na.exclude() copy the whole frame, so with those two the rows are only noted, and
# Python leaves them out as it reads the columns. They let the `optional` columns have gaps. Any
# other action is run.
apply_na_action <- function(frame, action, optional = NULL) {
  action <- if (is.null(action)) stats::na.pass else match.fun(action)
  if (identical(action, stats::na.omit) || identical(action, stats::na.exclude)) {
    rows <- incomplete_rows(as.list(frame)[!names(frame) %in% optional])
    kind <- if (identical(action, stats::na.omit)) "omit" else "exclude"
    noted <- if (length(rows)) structure(rows, names = attr(frame, "row.names")[rows], class = kind)
    list(frame = frame, skipped = rows, na.action = noted)
  } else {
    frame <- action(frame)
    list(frame = frame, na.action = attr(frame, "na.action"))
  }
}

# Return a variable of a frame as a formula would have it. `replayed` is its call, if one was kept.
variable_code <- function(name, replayed = NULL) {
  code <- if (!is.name(replayed)) or_null(str2lang(name))
  if (!is.call(code) || deparse1(code) != name) {
    return(as.name(name))
  }
  is_operator <- deparse1(code[[1]]) %in% c("+", "-", "*", "/", ":", "^", "%in%", "(")
  if (is_operator) call("I", code) else code
}
