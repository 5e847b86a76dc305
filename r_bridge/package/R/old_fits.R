# Fits that version 0.2.0 saved. They hold their rows, options and estimates, but not their model,
# so they are fitted once more. r_bridge/old_fits.py finds their cells.

lacks_model <- function(fit) {
  source <- fit$source
  if (!is.null(source$only_group)) {
    return(!identical(source$only_group, fit$group))
  }
  # An optimal tree did hold its model, which stands unless its columns were misread.
  misread <- !is.null(source$version) && is_misread(source)
  !isTRUE(held[[source$token]]) && (is.null(source$saved) || misread)
}

is_misread <- function(source) {
  classed <- vapply(source$frame, inherits, NA, c("haven_labelled_spss", "integer64"))
  any(classed) || length(time_units(source$frame, source$options)) > 0
}

read_again <- function(source) {
  source$frame[] <- lapply(source$frame, mark_gaps)
  exclude <- inherits(source$na.action, "exclude")
  list2env(apply_na_action(source$frame, if (exclude) "na.exclude" else "na.omit"), source)
  source$units <- time_units(source$frame, source$options)
  at <- source$options$at
  if (is.data.frame(at)) source$options$at <- plain_columns(at, nrow(at), source)
}

# Tell whether a GLM's errors were wrong, which its estimates do not show: robust ones under a link
# that is not canonical, or model-based ones with weights, which now give way to the default.
correct_errors <- function(source) {
  family <- source$options$family
  if (is.null(family)) {
    return(FALSE)
  }
  if (!identical(source$options$cov_type, "nonrobust")) {
    return(!paste(family$family, family$link) %in% canonical_links)
  }
  fixed <- family$family %in% c("binomial", "poisson", "negative.binomial")
  refused <- fixed && !is.null(source$options$weights)
  if (refused) source$options["cov_type"] <- list(NULL)
  refused
}

canonical_links <- c("binomial logit", "poisson log", "gaussian identity")

own_part <- function(fields, group) if (is.null(group)) fields else fields$parts[[group]]

refit_old <- function(fit) {
  source <- fit$source
  old <- unclass(fit)
  make_room(source$frame)
  if (is_misread(source)) read_again(source)
  if (is.character(source$options$at)) source$options$at <- read_at(source$options$at, old, source)
  wrong_errors <- correct_errors(source)
  parts <- if (is.null(old$parts)) list(old) else old$parts
  made <- python("old_fits", "refit", c(source$options, list(
    data = model_columns(source), estimates = unname(lapply(parts, `[[`, "coefficients")),
    # One group's fit has only its own estimates, so the other groups' cells are not recovered.
    first_group = max(old$group, 1)
  )))
  if (isTRUE(held[[source$token]])) mark_released(source)
  attach_token(source, made$token)
  source$only_group <- old$group
  source$saved <- source$version <- NULL
  save_when_serialised(source)

  found <- own_fields(source, made, old$replay)
  numbers <- function(part) unname(unlist(part[c("coefficients", "nobs", "df.residual")]))
  same <- isTRUE(all.equal(numbers(own_part(found, old$group)), numbers(old), tolerance = 1e-6))
  source$corrected <- if (!same) found
  if (!same || wrong_errors) {
    warn(paste(
      "this fit was saved by partreg 0.2.0, and a fault fixed since had changed its numbers.",
      "It has been fitted again, and shows the corrected ones"
    ))
  }
}

# Return one of the fields that hold a fit's numbers, corrected if they had to be.
current_field <- function(fit, name) {
  if (lacks_model(fit)) refit_old(fit)
  corrected <- fit$source$corrected
  if (is.null(corrected)) .subset2(fit, name) else own_part(corrected, fit$group)[[name]]
}
