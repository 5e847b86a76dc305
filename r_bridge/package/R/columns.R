# R's variables as the plain columns that Python reads, with the meaning that their classes give.

as_frame <- function(columns, rows) {
  structure(columns, class = "data.frame", row.names = .set_row_names(rows))
}

is_text <- function(x) is.factor(x) || is.character(x)

is_category <- function(x) is_text(x) || is.logical(x)

# Data from readRDS() can have a class whose methods are not loaded yet.
class_packages <- c(haven_labelled = "haven", integer64 = "bit64")

# Put NA wherever a class's is.na() finds a gap, such as at SPSS's codes for "refused".
mark_gaps <- function(x) {
  if (!is.object(x) || !is.atomic(x) || inherits(x, c("factor", "Date", "POSIXt", "difftime"))) {
    return(x)
  }
  for (package in class_packages[intersect(class(x), names(class_packages))]) {
    if (!requireNamespace(package, quietly = TRUE)) {
      fail("a column of class %s needs the package %s", class(x)[1], package)
    }
  }
  hidden <- is.na(x) & !is.na(unclass(x))
  if (any(hidden)) x[hidden] <- NA
  x
}

# complete.cases() would read a class's raw values.
incomplete_rows <- function(frame) {
  gaps <- lapply(Filter(anyNA, as.list(frame)), function(x) {
    if (is.matrix(x)) rowSums(is.na(x)) > 0 else is.na(x)
  })
  if (length(gaps)) unname(which(Reduce(`|`, gaps)))
}

# Return the unit in which lm() counts each duration or time that must be a number.
time_units <- function(frame, roles) {
  numbers <- unlist(roles[c("response", "controls", "weights", "exposure")])
  unlist(lapply(as.list(frame)[intersect(numbers, names(frame))], function(x) {
    if (inherits(x, "difftime")) units(x) else if (inherits(x, "POSIXt")) "instant"
  }))
}

in_unit <- function(x, unit, name) {
  class <- if (unit == "instant") "POSIXt" else "difftime"
  if (!inherits(x, class) && !all(is.na(x))) {
    fail("%s must be a %s, not %s", name, class, class(x)[1])
  }
  if (unit == "instant") as.double(x) else as.double(x, units = unit)
}

# The names that a variable's columns have in lm(): poly(x, 2) gives poly(x, 2)1 and poly(x, 2)2.
column_names <- function(name, value) {
  if (NCOL(value) == 1) {
    return(name)
  }
  paste0(name, if (is.null(colnames(value))) seq_len(ncol(value)) else colnames(value))
}

# Return the variable that each of a frame's columns belongs to, named by the column.
variable_of_column <- function(frame) {
  columns <- Map(column_names, names(frame), as.list(frame))
  stats::setNames(rep(names(frame), lengths(columns)), unlist(columns))
}

# Return variables as plain columns. Of a fit's `reading`, `categories` names the logical ones that
# become factors, as in lm(), and `units` the times that become numbers.
plain_columns <- function(variables, rows, reading = NULL) {
  columns <- stats::setNames(list(), character())
  for (name in names(variables)) {
    value <- mark_gaps(variables[[name]])
    if (NROW(value) != rows) fail("%s has %d values for %d rows", name, NROW(value), rows)
    if (is.matrix(value)) {
      columns[column_names(name, value)] <- lapply(seq_len(ncol(value)), function(j) value[, j])
    } else if (is.logical(value) && name %in% reading$categories) {
      columns[[name]] <- structure(value + 1L, levels = c("FALSE", "TRUE"), class = "factor")
    } else if (name %in% names(reading$units)) {
      columns[[name]] <- in_unit(value, reading$units[[name]], name)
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

# Python takes a factor's first level as its baseline, so the one that C() chose goes first.
with_baseline <- function(x, call) {
  if (!is.factor(x) || is.null(attr(x, "contrasts"))) {
    return(x)
  }
  coding <- unname(stats::contrasts(x))
  base <- which(rowSums(coding != 0) == 0)
  if (length(base) == 1 && identical(coding + 0, diag(nlevels(x))[, -base, drop = FALSE])) {
    return(factor(x, c(levels(x)[base], levels(x)[-base]), exclude = NULL))
  }
  if (is.call(call) && deparse1(call[[1]]) %in% c("C", "stats::C")) {
    fail("%s asks for other contrasts than treatment ones, which factors get", deparse1(call))
  }
  x
}
