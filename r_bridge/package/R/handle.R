# A fit in R, and its link to the fit in Python.
#
# `source` is an environment that copies of a fit share. It has the model frame, the options, the
# token of the Python object, and once R has serialised it, that object as `saved` bytes.

# The tokens of the fits that Python holds: TRUE while R has a handle, then FALSE until released.
held <- new.env()

attach_token <- function(source, token) {
  source$token <- token
  held[[token]] <- TRUE
  reg.finalizer(source, mark_released)
}

mark_released <- function(source) held[[source$token]] <- FALSE

release_discarded <- function() {
  tokens <- as.character(names(Filter(isFALSE, as.list(held))))
  if (length(tokens)) python("fits", "release", list(tokens = as.list(tokens)))
  rm(list = tokens, envir = held)
}

model_columns <- function(source) {
  data <- plain_columns(source$frame, nrow(source$frame), source)
  data[[1]] <- response_values(data[[1]], source$options$family)
  data
}

# R's collector cannot see the memory that Python holds for discarded fits, so a loop of large fits
# would never prompt it.
make_room <- function(frame) {
  if (session$unswept > 2^29) {
    session$unswept <- 0
    gc()
  }
  session$unswept <- session$unswept + 8 * prod(dim(frame))
  release_discarded()
}

# Saving a model can take longer than fitting it, so it waits until R serialises the fit. R has no
# hook for that, but serialize() looks up this name in each environment to see if it is a namespace.
save_when_serialised <- function(source) {
  if (is.null(source$saved)) source$saved <- NULL
  makeActiveBinding(".__NAMESPACE__.", function() save_model(source), source)
}

save_model <- function(source) {
  if (is.null(source$saved) && isTRUE(held[[source$token]])) {
    source$saved <- snapshots(source, "save", token = source$token)
  }
  NULL
}

# The saved bytes leave out the columns that the model frame holds.
snapshots <- function(source, name, ...) {
  python("snapshots", name, list(..., data = if (!is.null(source$frame)) model_columns(source)))
}

# As in glm(), the first level of the factor that was `fitted` is failure.
response_values <- function(y, family, fitted = y) {
  binary <- isTRUE(family$family %in% c("binomial", "quasibinomial"))
  if (!binary || !is.factor(fitted) || !is_text(y)) {
    return(y)
  }
  y <- as.factor(y)
  (match(levels(y), levels(fitted)) > 1)[y]
}

# Return a response as the numbers that a fit takes it for.
response_numbers <- function(fit, y) {
  y <- response_values(y, fit$source$options$family, fit$source$frame[[1]])
  if (!is_text(y)) {
    return(y)
  }
  data <- as_frame(stats::setNames(list(y), deparse1(fit$terms[[2]])), length(y))
  python("queries", "response_numbers", list(data = data))
}

# Return a fit's source, once Python holds its model.
opened <- function(fit) {
  source <- as_fit(fit)$source
  if (lacks_model(fit)) refit_old(fit)
  if (!isTRUE(held[[source$token]])) {
    attach_token(source, snapshots(source, "revive", saved = source$saved)$token)
  }
  source
}

as_fit <- function(x) require_class(x, "partreg", "a fit from partreg()")

handle <- function(fit) {
  release_discarded()
  list(token = opened(fit)$token, group = fit$group, baseline = isTRUE(fit$untreated))
}

# The dots keep an option such as `q` from being matched to one of these two arguments.
ask <- function(.fit, .query, ...) python("queries", .query, list(handle = handle(.fit), ...))

# Each way in which a column can appear in a coefficient's name: lm()'s, named by Python's.
spellings <- function(name, column, is_symbol) {
  shown <- if (is_symbol) deparse1(as.name(name), backtick = TRUE) else name
  if (!is_category(column)) {
    return(stats::setNames(shown, name))
  }
  levels <- if (is.factor(column)) levels(column)[tabulate(column) > 0] else unique(column)
  python <- paste0(name, rep(c("[", "[T."), each = length(levels)), trimws(levels), "]")
  stats::setNames(rep(paste0(shown, levels), 2), python)
}

# Return lm()'s names for the controls, such as "age:stateCA", named by "age:state[T.CA]".
control_names <- function(source, calls) {
  terms <- lapply(source$options$controls, unlist)
  used <- unique(unlist(terms))
  symbols <- used %in% names(Filter(is.name, calls))
  known <- Map(spellings, used, as.list(source$frame)[used], symbols)
  crossed <- function(parts) do.call(paste, c(unname(expand.grid(parts)), sep = ":"))
  unlist(lapply(terms, function(term) {
    stats::setNames(crossed(known[term]), crossed(lapply(known[term], names)))
  }))
}

new_fit <- function(source, made, fields) {
  save_when_serialised(source)
  session$unswept <- session$unswept + sum(made$memory)
  class <- c(if (isTRUE(nzchar(made$kind))) paste0("partreg_", made$kind), "partreg")
  structure(c(own_fields(source, made, fields$replay), fields, source = source), class = class)
}

# Return the fields that hold a fit's numbers.
own_fields <- function(source, made, replay) {
  renamed <- control_names(source, replay$controls$calls)
  parts <- lapply(made$parts, function(part) {
    labels <- part$labels
    if (isTRUE(source$polynomial)) labels <- sub("(^|: )Intercept$", "\\1(Intercept)", labels)
    found <- match(labels, names(renamed), 0)
    labels[found > 0] <- as.character(renamed[found])
    coefficients <- stats::setNames(part$values, labels)
    list(coefficients = coefficients, nobs = part$nobs, df.residual = part$df_resid)
  })
  own <- if (is.null(made$by)) parts[[1]] else join_groups(parts, made)
  c(own, list(na.action = source$na.action))
}

join_groups <- function(parts, made) {
  names(parts) <- as.character(made$levels)
  coefficients <- lapply(parts, `[[`, "coefficients")
  prefix <- rep(paste0(made$by, " = ", names(parts), ": "), lengths(coefficients))
  labels <- paste0(prefix, unlist(lapply(coefficients, names)))
  total <- function(name) sum(vapply(parts, `[[`, 0, name))
  list(
    coefficients = stats::setNames(unlist(coefficients, use.names = FALSE), labels),
    nobs = total("nobs"), df.residual = total("df.residual"), by = made$by, parts = parts
  )
}

group_fits <- function(fit) {
  if (is.null(fit$by)) {
    return(NULL)
  }
  shared <- unclass(fit)[names(fit) %in% c("call", "terms", "replay", "categories", "source")]
  Map(
    function(part, group) structure(c(part, shared, group = group), class = "partreg"),
    fit$parts, seq_along(fit$parts)
  )
}

baseline_fit <- function(fit) {
  made <- list(parts = list(ask(fit, "baseline")))
  found <- own_fields(fit$source, made, fit$replay)
  structure(utils::modifyList(unclass(fit), c(found, untreated = TRUE)), class = class(fit))
}

# Parts that lm() stores are computed when they are asked for.
`$.partreg` <- function(x, name) {
  switch(name,
    fitted.values = column(training_rows(x, "fittedvalues", pad = FALSE)),
    residuals = column(training_rows(x, "resid", pad = FALSE)),
    oob_prediction = if (is_forest(x)) column(training_rows(x, name, pad = FALSE)),
    model = model.frame.partreg(x),
    weights = used_weights(x),
    cells = cells(x),
    groups = group_fits(x),
    baseline = baseline_fit(x),
    # lmtest's diagnostics look for these two, and would otherwise test lm(y ~ x).
    x = linear_matrix(x, "regressors", "a diagnostic test"),
    y = column(linear_part(x, "response", "$y")),
    coef = x$coefficients,
    coefficients = ,
    nobs = ,
    df.residual = ,
    parts = ,
    na.action = current_field(x, name),
    .subset2(x, name)
  )
}
