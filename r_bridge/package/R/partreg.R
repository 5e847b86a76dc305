partreg <- function(formula, data = NULL, partition = NULL, subset = NULL, weights = NULL,
                    na.action = getOption("na.action"), degree = 0, smoothness = 0, deriv = 0,
                    truncate = "range", empty = "nearest", controls = NULL, absorb = NULL,
                    at = "mean", family = NULL, exposure = NULL, quantile = NULL, by = NULL,
                    shared_cells = FALSE, seed = 0, cov_type = NULL, cluster = NULL,
                    maxlags = NULL, time = NULL, treatment = NULL, correction = NULL,
                    missing = "drop", freq_weights = NULL, trials = NULL, strata = NULL) {
  caller <- parent.frame()
  formula <- stats::as.formula(formula, env = caller)
  if (!is.null(data) && !is.list(data) && !is.environment(data)) {
    fail("data must be a data frame, not %s", class(data)[1])
  }
  if (!is.null(partition)) as_rule(partition)
  model <- read_model(formula, data)
  side <- function(option, expression, env) {
    read_side(option, expression, data, env, nrow(model$frame))
  }
  parts <- Filter(Negate(is.null), list(
    model = model,
    controls = read_adjustment("controls", controls, data, model),
    absorb = read_adjustment("absorb", absorb, data, model),
    weights = side("weights", substitute(weights), environment(formula)),
    freq_weights = side("freq_weights", substitute(freq_weights), environment(formula)),
    trials = with_trials(model, side("trials", substitute(trials), environment(formula))),
    exposure = side("exposure", substitute(exposure), environment(formula)),
    treatment = side("treatment", substitute(treatment), caller),
    within = side("within", partition$options$within, caller),
    reference = side("reference", partition$options$reference, caller),
    by = side("by", substitute(by), caller),
    cluster = side("cluster", substitute(cluster), caller),
    strata = side("strata", substitute(strata), caller),
    time = side("time", substitute(time), caller)
  ))
  marked <- with_gaps_marked(substitute(subset), data, environment(formula))
  frame <- join_parts(parts, eval(substitute(subset), marked$data, marked$env))

  design <- describe_design(parts)
  make_room(frame)
  others <- unlist(lapply(parts[-1], function(part) names(part$frame)))
  keep <- one_of("missing", missing, c("drop", "keep")) == "keep"
  optional <- if (keep) setdiff(unlist(model$products), others)
  source <- list2env(apply_na_action(frame, na.action, optional), parent = emptyenv())
  roles <- column_roles(parts, frame)
  source$origin <- unsaved_origin(data, environment(formula))
  source$categories <- design$categories
  source$units <- time_units(frame, roles)
  source$options <- c(roles, list(
    partition = partition, family = read_family(family), at = read_at(at, design, source),
    degree = degree, smoothness = smoothness, deriv = deriv, truncate = truncate, empty = empty,
    quantile = quantile, shared_cells = shared_cells, seed = seed, cov_type = cov_type,
    maxlags = maxlags, correction = correction, missing = missing
  ))
  made <- python("fits", "fit", c(list(data = model_columns(source)), source$options))
  attach_token(source, made$token)
  source$options <- detached(source$options)
  call <- detached_call(match.call(), unlist(lapply(parts, `[[`, "variables")))
  new_fit(source, made, c(list(call = call), design))
}

read_model <- function(formula, data) {
  if (length(formula) != 3) fail("formula needs a response on the left of ~, as in y ~ x")
  # R would read this as "x or g", and fit it without a word.
  if (is.call(formula[[3]]) && identical(formula[[3]][[1]], as.name("|"))) {
    fail("formula cannot have a | part. Fixed effects go in absorb =, and groups in by =")
  }
  model <- read_formula(formula, data)
  if (!length(model$products)) fail("formula needs a predictor on the right of ~, as in y ~ x")
  for (product in model$products[lengths(model$products) > 1]) {
    fail(
      "%s is an interaction, and cells already let predictors interact. Write %s",
      paste(product, collapse = ":"), paste(product, collapse = " + ")
    )
  }
  if (NCOL(response <- model$frame[[1]]) == 2) {
    if (!is.numeric(response)) fail("%s must count successes and failures", names(model$frame)[1])
    model$frame[[1]] <- unname(response[, 1])
    model$trials <- unname(rowSums(response))
  }
  for (name in names(model$frame)[vapply(model$frame, NCOL, 0L) > 1]) {
    fail("%s must be one column. For polynomials and splines, use degree and smoothness", name)
  }
  model
}

# Return the trials that were given, or those of a response such as cbind(successes, failures).
with_trials <- function(model, given) {
  if (is.null(model$trials)) {
    if (length(given$frame[[1]]) == 1) given$frame[[1]] <- rep(given$frame[[1]], nrow(model$frame))
    return(given)
  }
  if (!is.null(given)) fail("give cbind(successes, failures) or trials =, not both")
  list(frame = list("(trials)" = model$trials))
}

# What a fit keeps in order to read new data and to name its coefficients.
describe_design <- function(parts) {
  replay <- lapply(parts, `[[`, "replay")
  replay$model$calls <- replay$model$calls[-1]
  replay$model$inputs <- replay$model$inputs[-1]
  replayed <- c("model", "controls", "absorb", "exposure", "by", "within")
  regressors <- parts[intersect(c("model", "controls", "absorb", "by"), names(parts))]
  list(
    terms = parts$model$terms,
    replay = replay[intersect(names(replay), replayed)],
    categories = unlist(lapply(regressors, function(part) names(part$frame)))[-1]
  )
}

column_roles <- function(parts, frame) {
  columns <- function(option, most = 1) {
    found <- names(parts[[option]]$frame)
    if (length(found) > most) fail("%s takes at most %d, not %d", option, most, length(found))
    found
  }
  list(
    response = names(frame)[1],
    predictors = parts$model$products,
    controls = column_terms(parts$controls$products, frame),
    absorb = column_terms(parts$absorb$products, frame),
    weights = columns("weights"),
    freq_weights = columns("freq_weights"),
    trials = columns("trials"),
    strata = columns("strata"),
    exposure = columns("exposure"),
    treatment = columns("treatment"),
    by = columns("by"),
    time = columns("time"),
    cluster = as.list(columns("cluster", 2))
  )
}

read_family <- function(family) {
  if (is.null(family)) {
    return(NULL)
  }
  if (is.character(family) && length(family) == 1) {
    binary <- family %in% c("logit", "probit")
    family <- if (binary) stats::binomial(family) else get0(family, asNamespace("stats"))
  }
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) fail("family must be a family such as binomial() or poisson()")
  theta <- if (startsWith(family$family, "Negative Binomial")) environment(family$variance)$.Theta
  name <- if (is.null(theta)) family$family else "negative.binomial"
  if (name == "quasi") {
    name <- switch(family$varfun,
      constant = "gaussian",
      "mu(1-mu)" = "quasibinomial",
      mu = "quasipoisson",
      "mu^2" = "Gamma",
      "mu^3" = "inverse.gaussian",
      fail("quasi() must have one of R's own variance functions")
    )
  }
  read <- list(family = name, link = family$link, theta = theta)
  # The names of these give their exponents rounded, or not at all.
  if (startsWith(family$link, "mu^")) {
    read$link <- if (family$link == "mu^0") "log" else "power"
    if (read$link == "power") read$power <- log2(family$linkfun(2))
  }
  if (name == "Tweedie") read$var_power <- log2(family$variance(2))
  read
}

# Python sees each computed term as a column, so R says what poly(w, 2) is where w is 0.
at_zero <- function(replay, source) {
  computed <- list()
  for (name in names(Filter(is.call, replay$calls))) {
    zeros <- lapply(stats::setNames(nm = replay$inputs[[name]]), function(input) 0)
    value <- try(suppressWarnings(eval(replay$calls[[name]], zeros, replay$scope)), silent = TRUE)
    if (is.numeric(value) && all(is.finite(value)) && any(value != 0)) computed[[name]] <- value
  }
  computed <- computed[!names(computed) %in% replay$refused]
  if (!length(computed)) {
    return("zero")
  }
  columns <- plain_columns(source$frame[names(replay$calls)], nrow(source$frame), source)
  held <- lapply(columns, function(x) {
    if (is_category(x)) sort(unique(x), method = "radix")[1] else x[1] - as.double(x[1])
  })
  as_frame(utils::modifyList(held, as.list(plain_columns(computed, 1))), 1)
}

read_at <- function(at, design, source) {
  if (identical(at, "zero")) {
    return(at_zero(design$replay$controls, source))
  }
  if (is.null(names(at))) {
    return(at)
  }
  unknown <- setdiff(names(at), unlist(design$replay$controls$inputs))
  if (length(unknown)) fail("at names '%s', which no control uses", unknown[1])
  at <- as.list(at)
  plain_columns(replay_variables(design$replay$controls, at), max(lengths(at)), source)
}
