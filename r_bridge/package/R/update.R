# Fitting again with some arguments changed.

update.partreg <- function(object, formula., ..., evaluate = TRUE) {
  call <- object$call
  if (is.null(call)) fail("a fit that came from Python or from a file has no call to update")
  if (!missing(formula.)) {
    call$formula <- stats::update(stats::formula(object), formula.)
    environment(call$formula) <- within_scope(environment(object$terms), parent.frame())
  }
  changes <- as.list(substitute(list(...)))[-1]
  if (sum(nzchar(names(changes))) < length(changes)) fail("the options to change must be named")
  # R would match an abbreviation to the argument that the call has already.
  options <- names(formals(partreg))
  full <- options[pmatch(names(changes), options, duplicates.ok = TRUE)]
  names(changes)[!is.na(full)] <- full[!is.na(full)]
  for (position in which(names(changes) %in% column_options)) {
    option <- names(changes)[position]
    new <- if (may_be_formula(option, changes[[position]])) or_null(...elt(position))
    if (inherits(new, "formula") && length(new) == 2 && "." %in% all.vars(new)) {
      changes[position] <- list(updated_option(object, option, new))
    }
  }
  call[names(changes)] <- changes
  if (evaluate) eval(call, parent.frame()) else call
}

within_scope <- function(scope, env) list2env(as.list(scope, all.names = TRUE), parent = env)

# Other code is not run twice, since it may draw random numbers.
may_be_formula <- function(option, code) {
  makers <- "^(stats::)?(~|formula|as.formula|reformulate)$"
  option %in% c("controls", "absorb") || !is.call(code) || grepl(makers, deparse1(code[[1]]))
}

# Return a one-sided formula with its dot replaced by the terms that the fit has for that option.
updated_option <- function(fit, option, new) {
  terms <- lapply(fitted_terms(fit, option), Reduce, f = function(a, b) call(":", a, b))
  old <- if (length(terms)) Reduce(function(a, b) call("+", a, b), terms) else 1
  updated <- stats::update(stats::as.formula(call("~", old)), new)
  environment(updated) <- within_scope(fit$replay[[option]]$scope, environment(new))
  if (length(labels(stats::terms(updated)))) updated
}

# Return the terms of an option, each as a list of its variables' code. The call will not do, as it
# may name a formula that has changed since.
fitted_terms <- function(fit, option) {
  variables <- variable_of_column(fit$source$frame)
  terms <- unique(lapply(fit$source$options[[option]], function(term) {
    unname(variables[unlist(term)])
  }))
  lapply(terms, lapply, function(name) variable_code(name, fit$replay[[option]]$calls[[name]]))
}
