# Evaluating formulas as lm() does, and again on new data.

as_frame <- function(columns, rows) {
  structure(columns, class = "data.frame", row.names = .set_row_names(rows))
}

is_category <- function(x) is.factor(x) || is.character(x) || is.logical(x)

sum_of <- function(names) {
  Reduce(function(left, right) call("+", left, right), lapply(names, as.name))
}

# Return the variables of a formula, its terms as vectors of their names, and how to replay them.
read_formula <- function(formula, data, dot = data) {
  terms <- stats::terms(formula, data = dot)
  if (!is.null(attr(terms, "offset"))) {
    fail("offset() is not supported. With a log link, use exposure =")
  }
  frame <- stats::model.frame(terms, data, na.action = stats::na.pass)
  terms <- attr(frame, "terms")
  factors <- attr(terms, "factors")
  products <- lapply(seq_along(labels(terms)), function(term) names(frame)[factors[, term] > 0])
  used <- names(frame) %in% unlist(products) | seq_along(frame) == attr(terms, "response")
  calls <- stats::setNames(as.list(attr(terms, "predvars"))[-1], names(frame))
  replay <- replayable(calls[used], data, environment(formula), nrow(frame))
  environment(terms) <- replay$scope
  list(frame = frame[used], products = products, terms = terms, replay = replay)
}

# Keep the constants and functions that some calls use. Keeping their whole environment, as a terms
# object does, would put every variable of the caller into a saved fit.
replayable <- function(calls, data, env, rows) {
  scope <- new.env(parent = topenv(env))
  inputs <- names(data)
  for (name in setdiff(unlist(lapply(calls, all.names)), inputs)) {
    value <- get0(name, env)
    if (is.function(value)) {
      if (!is.primitive(value) && !isNamespace(environment(value))) scope[[name]] <- value
    } else if (NROW(value) == rows) {
      inputs <- c(inputs, name)
    } else {
      scope[[name]] <- value
    }
  }
  inputs <- lapply(calls, function(call) intersect(all.vars(call), inputs))
  list(calls = calls, inputs = inputs, scope = scope)
}

# Read an option that is an expression for a vector, a one-sided formula, or names of columns.
read_side <- function(option, expression, data, env, rows) {
  value <- eval(expression, data, env)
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
    list(frame = as.list(value), replay = replayable(list(), data, env, rows))
  } else {
    if (!is.language(expression)) expression <- as.name(option)
    calls <- stats::setNames(list(expression), deparse1(expression))
    frame <- stats::setNames(list(value), names(calls))
    list(frame = frame, replay = replayable(calls, data, env, rows))
  }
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

# Put the variables of every part in one frame, and keep the rows that `subset` asks for.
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
  if (is.null(subset)) frame else frame[subset, , drop = FALSE]
}

# na.omit() and na.exclude() copy the whole frame, so with those two the rows are only noted, and
# Python leaves them out as it reads the columns. Any other action is run.
apply_na_action <- function(frame, action) {
  action <- if (is.null(action)) stats::na.pass else match.fun(action)
  if (identical(action, stats::na.omit) || identical(action, stats::na.exclude)) {
    gaps <- vapply(frame, anyNA, NA)
    rows <- if (any(gaps)) which(!stats::complete.cases(frame[gaps]))
    kind <- if (identical(action, stats::na.omit)) "omit" else "exclude"
    noted <- if (length(rows)) structure(rows, names = attr(frame, "row.names")[rows], class = kind)
    list(frame = frame, skipped = rows, na.action = noted)
  } else {
    frame <- action(frame)
    list(frame = frame, na.action = attr(frame, "na.action"))
  }
}

# The names that a variable's columns have in lm(): poly(x, 2) gives poly(x, 2)1 and poly(x, 2)2.
column_names <- function(name, value) {
  if (NCOL(value) == 1) {
    return(name)
  }
  paste0(name, if (is.null(colnames(value))) seq_len(ncol(value)) else colnames(value))
}

# Return variables as plain columns. Logical ones named in `categories` become factors, as in lm().
plain_columns <- function(variables, rows, categories = character()) {
  columns <- stats::setNames(list(), character())
  for (name in names(variables)) {
    value <- variables[[name]]
    if (NROW(value) != rows) fail("%s has %d values for %d rows", name, NROW(value), rows)
    if (is.matrix(value)) {
      columns[column_names(name, value)] <- lapply(seq_len(ncol(value)), function(j) value[, j])
    } else if (is.logical(value) && name %in% categories) {
      columns[[name]] <- structure(value + 1L, levels = c("FALSE", "TRUE"), class = "factor")
    } else {
      columns[[name]] <- value
    }
  }
  as_frame(columns, rows)
}

# Return terms as lists of columns: one for each choice of a column from each of its variables.
column_terms <- function(products, frame) {
  each <- lapply(products, function(product) {
    choices <- expand.grid(Map(column_names, product, frame[product]), stringsAsFactors = FALSE)
    lapply(seq_len(nrow(choices)), function(row) unname(as.list(choices[row, , drop = FALSE])))
  })
  as.list(unlist(each, recursive = FALSE))
}

# Evaluate a part's variables on new data. Unless `required`, skip those of which it has nothing.
replay_variables <- function(replay, newdata, required = FALSE) {
  wanted <- required | vapply(replay$inputs, function(inputs) any(inputs %in% names(newdata)), NA)
  absent <- setdiff(unlist(replay$inputs[wanted]), names(newdata))
  if (length(absent)) fail("newdata has no column '%s'", absent[1])
  lapply(replay$calls[wanted], eval, newdata, replay$scope)
}

# Return the columns that Python needs to read a fit at new data.
new_columns <- function(fit, newdata, parts = names(fit$replay)) {
  if (!is.list(newdata)) fail("newdata must be a data frame, not %s", class(newdata)[1])
  rows <- if (is.data.frame(newdata)) nrow(newdata) else max(0L, vapply(newdata, NROW, 0L))
  if (is.null(fit$replay)) {
    return(plain_columns(Filter(can_cross, as.list(newdata)), rows))
  }
  variables <- lapply(parts, function(part) {
    replay_variables(fit$replay[[part]], newdata, required = part == "model")
  })
  plain_columns(do.call(c, variables), rows, fit$categories)
}
