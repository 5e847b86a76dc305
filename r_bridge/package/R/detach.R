# Keeping the caller's data out of a fit. R saves a function or formula with its whole environment.

# Copy the variables that a function uses into `scope`. `seen` holds the functions being copied,
# since they may call each other.
copy_variables <- function(f, scope, value_of, seen = list()) {
  code <- call("function", formals(f), body(f))
  variables <- free_variables(code)
  for (name in unique(free_names(code))) {
    value <- value_of(name, if (name %in% variables) "any" else "function")
    if (!is.null(value) && !is.primitive(value)) {
      scope[[name]] <- detached(columns_used(value, name, body(f)), seen)
    }
  }
  scope
}

# Return a copy whose functions and formulas hold only the local variables that they use.
detached <- function(x, seen = list()) {
  if (typeof(x) == "closure") {
    detached_function(x, seen)
  } else if (inherits(x, "formula")) {
    `environment<-`(x, topenv(environment(x)))
  } else if (typeof(x) == "list" && !is.data.frame(x)) {
    `attributes<-`(lapply(unclass(x), detached, seen), attributes(x))
  } else {
    copied(x)
  }
}

# Return a value that shares no vector with `x`. data.table changes the columns of any data frame in
# place, and so every variable that they were assigned to or from.
copied <- function(x) {
  if (!length(x) || isS4(x) || !is.atomic(x) && typeof(x) != "list") {
    return(x)
  }
  values <- .subset(x, seq_along(unclass(x)))
  if (is.list(values)) values <- lapply(values, copied)
  others <- attributes(x)
  # Row numbers would be written out.
  if (is.data.frame(x)) others$row.names <- .row_names_info(x, 0L)
  attributes(values) <- lapply(others, copied)
  values
}

detached_function <- function(f, seen) {
  env <- environment(f)
  if (identical(env, topenv(env))) {
    return(f)
  }
  for (known in seen) {
    if (identical(known$original, f)) {
      return(known$copy)
    }
  }
  copy <- utils::removeSource(f)
  inherits_dots <- "..." %in% setdiff(all.names(body(f)), names(formals(f))) && exists("...", env)
  dots <- if (inherits_dots) detached(eval(quote(list(...)), env), seen)
  new_frame <- `environment<-`(utils::removeSource(function(...) environment()), topenv(env))
  environment(copy) <- do.call(new_frame, as.list(dots), quote = TRUE, envir = baseenv())
  seen <- c(seen, list(list(original = f, copy = copy)))
  copy_variables(f, environment(copy), function(name, mode) local_value(name, env, mode), seen)
  copy
}

local_value <- function(name, env, mode) {
  while (!identical(env, topenv(env)) && !identical(env, emptyenv())) {
    # An argument that was not given has no value.
    value <- or_null(get0(name, env, mode, inherits = FALSE))
    if (!is.null(value)) {
      return(value)
    }
    env <- parent.env(env)
  }
}

# If code reads a data frame only as name$column, return just those columns.
columns_used <- function(value, name, code) {
  read <- function(code) {
    if (!is.call(code)) {
      if (identical(code, as.name(name))) NA
    } else if (identical(code[[1]], as.name("$")) && identical(code[[2]], as.name(name))) {
      as.character(code[[3]])
    } else {
      unlist(lapply(as.list(code), read))
    }
  }
  columns <- if (is.data.frame(value)) unique(read(code))
  if (length(columns) && all(columns %in% names(value))) as.list(value)[columns] else value
}

# do.call() and update() leave values in a call. Of its data, keep the `used` columns.
detached_call <- function(call, used) {
  # A function written in the call would bring the text of the whole script.
  call <- as.list(utils::removeSource(call))
  if (is.function(call[[1]])) call[[1]] <- quote(partreg::partreg)
  data <- call[["data"]]
  if (is.list(data) || is.environment(data)) {
    call$data <- as.list(data)[intersect(names(data), c(used, all.vars(call[["subset"]])))]
    if (is.data.frame(data)) {
      call$data <- structure(call$data, class = "data.frame", row.names = .row_names_info(data, 0L))
    }
  }
  as.call(lapply(call, function(argument) {
    if (inherits(argument, "formula")) `attributes<-`(argument, NULL) else detached(argument)
  }))
}
