# Every method obeys or refuses each argument that it is given.

# A method calls this with the dots that its generic obliges it to take.
no_more_arguments <- function(...) {
  given <- as.list(substitute(list(...)))[-1]
  # show() adds this to its call of print().
  given$useS4 <- NULL
  if (length(given)) {
    name <- c(names(given), "")[1]
    shown <- if (nzchar(name)) name else strtrim(deparse(given[[1]], nlines = 1), 40)
    fail("unused argument '%s': this method of partreg cannot obey it", shown)
  }
}

one_of <- function(name, value, choices) {
  chosen <- if (identical(value, choices)) 1 else if (length(value) == 1) pmatch(value, choices)
  if (!isTRUE(chosen > 0)) {
    listed <- paste0('"', choices, '"', collapse = " or ")
    fail("%s must be %s, not %s", name, listed, deparse1(value))
  }
  choices[chosen]
}

alpha_of <- function(level) {
  if (!is.numeric(level) || length(level) != 1 || !isTRUE(level > 0 && level < 1)) {
    fail("level must be a number between 0 and 1, not %s", deparse1(level))
  }
  round(1 - level, 15)
}
