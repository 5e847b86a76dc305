# Evaluating a fit's terms on new data, so that a row's value depends on no other new row.

# Return how to evaluate some calls again. `variables` holds their values on the training rows.
replayable <- function(calls, variables, data, env, rows) {
  written <- unique(unlist(lapply(calls, all.vars)))
  inputs <- Filter(function(name) {
    value <- get0(name, env)
    name %in% names(data) || !is.function(value) && NROW(value) == rows
  }, written)
  calls <- lapply(calls, with_statistics, function(call) eval(call, data, env), rows)
  code <- as.function(list(as.call(c(quote(list), Filter(is.call, calls)))))
  scope <- new.env(parent = topenv(env))
  value_of <- function(name, mode) if (mode != "any" || !name %in% inputs) get0(name, env, mode)
  if (any(vapply(calls, is.call, NA))) copy_variables(code, scope, value_of)
  # update() evaluates the formula as it was written.
  for (name in setdiff(written, inputs)) {
    if (is.atomic(value <- get0(name, env)) && length(value) == 1) scope[[name]] <- copied(value)
  }
  inputs <- lapply(calls, function(call) intersect(all.vars(call), inputs))
  alone <- Map(function(call, names, expected) {
    if (is.name(call)) {
      return(TRUE)
    }
    columns <- lapply(stats::setNames(nm = names), function(name) eval(as.name(name), data, env))
    is_row_wise(call, columns, scope, expected)
  }, calls, inputs, variables)
  list(calls = calls, inputs = inputs, scope = scope, refused = names(Filter(isFALSE, alone)))
}

# Write into a call what its arguments learnt from the rows: a statistic such as mean(x) becomes its
# value, and a factor keeps its levels and a duration its unit.
with_statistics <- function(call, evaluate, rows) {
  if (!is.call(call) || deparse1(call[[1]]) %in% c("function", "~", "$", "@", "quote", "{")) {
    return(call)
  }
  for (position in seq_along(call)[-1]) {
    if (!is.language(call[[position]]) || !nzchar(deparse(call[[position]], nlines = 1))) next
    argument <- call[[position]]
    # Some arguments mean something only to the function that is given them.
    value <- or_null(suppressWarnings(evaluate(argument)))
    if (NROW(value) == rows) {
      call[[position]] <- coded_as(value, with_statistics(argument, evaluate, rows))
    } else if (is.call(argument) && is.atomic(value) && length(value)) {
      call[[position]] <- copied(value)
    }
  }
  call
}

coded_as <- function(value, call) {
  if (is.factor(value)) {
    # A new level is kept, so that it is reported and not taken as missing.
    levels <- bquote(base::union(.(levels(value)), base::as.character(.(call))))
    bquote(base::factor(.(call), .(levels), ordered = .(is.ordered(value))))
  } else if (inherits(value, "difftime")) {
    bquote(base::`units<-`(.(call), .(units(value))))
  } else {
    call
  }
}

rows_of <- function(x, rows) if (length(dim(x)) == 2) x[rows, , drop = FALSE] else x[rows]

# Tell whether rows taken alone get the values that they got together, which rank(x) does not. The
# rows tried are those on which trimming, imputing, lagging or rescaling would show.
is_row_wise <- function(call, columns, scope, expected) {
  telling <- lapply(Filter(function(x) is.numeric(x) && is.null(dim(x)), columns), function(x) {
    c(which.min(x), which.max(x), if (anyNA(x)) which.max(is.na(x)))
  })
  plain <- function(x) if (is_category(x)) as.character(x) else as.double(x)
  for (row in unique(c(ceiling(NROW(expected) * 1:5 / 5), unlist(telling)))) {
    # If a row alone is an error, so are the new rows on which the term would be wrong.
    differs <- tryCatch(error = function(condition) FALSE, suppressWarnings({
      found <- eval(call, lapply(columns, rows_of, row), scope)
      !isTRUE(all.equal(plain(found), plain(rows_of(expected, row))))
    }))
    if (differs) {
      return(FALSE)
    }
  }
  TRUE
}

# Evaluate a part's variables on new data. Unless `required`, skip those of which it has nothing.
replay_variables <- function(replay, newdata, required = FALSE) {
  wanted <- required | vapply(replay$inputs, function(inputs) any(inputs %in% names(newdata)), NA)
  inputs <- unique(unlist(replay$inputs[wanted]))
  for (name in setdiff(inputs, names(newdata))) fail("newdata has no column '%s'", name)
  for (name in intersect(replay$refused, names(replay$calls)[wanted])) {
    fail("%s depends on the other rows, so new data cannot give it. Make it a column first", name)
  }
  lapply(replay$calls[wanted], eval, lapply(as.list(newdata)[inputs], mark_gaps), replay$scope)
}

# A file has only the names of R's terms. These are all that such a name may call: they learn
# nothing from the rows, and can do no harm. A category is matched by its labels, in any order.
file_functions <- function() {
  names <- c(
    "(", "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "==", "!=", "!", "&", "|",
    "%in%", "c", "I", "abs", "sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sin", "cos",
    "tan", "asinh", "floor", "ceiling", "round", "sign", "pmin", "pmax", "ifelse", "is.na",
    "as.factor", "as.character", "interaction", "cut"
  )
  same_labels <- function(x, ...) factor(x)
  list2env(parent = emptyenv(), c(
    mget(names, baseenv()),
    list(factor = function(x) factor(x), relevel = same_labels, C = same_labels)
  ))
}

# Return the `variables` that new data gives a fit from a file or from Python, with the terms that
# their names describe, and the columns `used`. Python reports any other term whose input is there.
named_terms <- function(newdata, names) {
  columns <- Filter(can_cross, as.list(newdata))
  used <- intersect(names(columns), names)
  variables <- lapply(columns[used], mark_gaps)
  functions <- file_functions()
  for (name in grep("^[[:alnum:]._]+\\(", setdiff(names, used), value = TRUE)) {
    code <- or_null(str2lang(name))
    inputs <- intersect(all.vars(code), names(columns))
    value <- or_null(eval(code, lapply(columns[inputs], mark_gaps), functions))
    if (length(value)) {
      variables[[name]] <- value
      used <- c(used, inputs)
    }
  }
  list(variables = variables, used = used)
}

replayed_terms <- function(fit, newdata, parts) {
  # One group's fit has no use for the groups.
  if (!is.null(fit$group)) parts <- setdiff(parts, "by")
  variables <- lapply(parts, function(part) {
    replay_variables(fit$replay[[part]], newdata, required = part == "model")
  })
  used <- lapply(fit$replay, function(part) c(part$inputs, names(part$calls)))
  list(variables = do.call(c, variables), used = unlist(used))
}

# Return the columns that Python needs to read a fit at new data. The attribute "unused" names the
# data's others.
new_columns <- function(fit, newdata, parts = names(fit$replay)) {
  if (!is.list(newdata)) fail("newdata must be a data frame, not %s", class(newdata)[1])
  rows <- if (is.data.frame(newdata)) nrow(newdata) else max(0L, vapply(newdata, NROW, 0L))
  if (is.null(fit$replay)) {
    reading <- ask(fit, "reading")
    found <- named_terms(newdata, unlist(reading$names))
    known <- unlist(reading$names)
  } else {
    reading <- opened(fit)
    found <- replayed_terms(fit, newdata, parts)
    known <- unlist(reading$options[c("controls", "absorb")])
  }
  unused <- setdiff(names(newdata), c(found$used, known, "", NA))
  structure(plain_columns(found$variables, rows, reading), unused = unused)
}
