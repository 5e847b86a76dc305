# The names that code takes from outside itself. codetools would tell, but not every R has it.

# Return the names that code may read before it sets them, apart from the `bound` ones. Each is
# named by the mode in which R looks it up: "function" if it is called, and otherwise "any".
free_names <- function(code, bound = character()) {
  if (is.name(code)) {
    return(unbound(as.character(code), "any", bound))
  }
  if (!is.call(code)) {
    return(character())
  }
  parts <- unname(as.list(code))[-1]
  if (!is.name(code[[1]])) {
    return(free_in_each(c(code[[1]], parts), bound))
  }
  called <- as.character(code[[1]])
  c(unbound(called, "function", bound), switch(called,
    "function" = free_in_each(c(as.list(parts[[1]]), parts[2]), c(bound, names(parts[[1]]))),
    "{" = free_in_block(parts, bound),
    "for" = free_in_each(parts[2], bound, free_names(parts[[3]], c(bound, all.vars(parts[[1]])))),
    "<-" = ,
    "=" = free_in_each(parts[2], bound, free_in_target(parts[[1]], bound)),
    "$" = ,
    "@" = free_names(parts[[1]], bound),
    "::" = ,
    ":::" = character(),
    free_in_each(parts, bound)
  ))
}

free_variables <- function(code) {
  found <- free_names(code)
  unique(found[names(found) == "any"])
}

unbound <- function(name, mode, bound) {
  if (nzchar(name) && !name %in% c(bound, "...")) stats::setNames(name, mode)
}

free_in_each <- function(parts, bound, others = NULL) {
  c(unlist(lapply(unname(parts), free_names, bound)), others)
}

free_in_block <- function(statements, bound) {
  found <- character()
  for (statement in statements) {
    found <- c(found, free_names(statement, bound))
    bound <- c(bound, surely_set(statement))
  }
  found
}

# `names(x) <- value` reads x, and calls `names<-`.
free_in_target <- function(target, bound) {
  if (is.call(target)) {
    setter <- unbound(paste0(deparse1(target[[1]]), "<-"), "function", bound)
    c(setter, free_names(target, bound), free_in_target(target[[2]], bound))
  }
}

# Return the names that code sets whichever of its branches runs.
surely_set <- function(code) {
  if (is.call(code) && is.name(code[[1]])) {
    switch(as.character(code[[1]]),
      "<-" = ,
      "=" = c(if (!is.call(code[[2]])) as.character(code[[2]]), surely_set(code[[3]])),
      "{" = unlist(lapply(as.list(code)[-1], surely_set)),
      "if" = if (length(code) == 4) intersect(surely_set(code[[3]]), surely_set(code[[4]]))
    )
  }
}
