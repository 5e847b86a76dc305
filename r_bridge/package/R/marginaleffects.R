# What marginaleffects, and insight beneath it, need to know of a fit.

# marginaleffects admits the classes that this option lists.
.onLoad <- function(libname, pkgname) {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, "partreg"))
}

# Absorbed effects have no errors, so they stay at their average.
predicting_parts <- function(fit) setdiff(names(fit$replay), "absorb")

# They look here for the variables that a prediction needs.
find_formula.partreg <- function(x, verbose = TRUE, ...) {
  formula <- stats::formula(x)
  for (part in setdiff(predicting_parts(x), "model")) {
    calls <- x$replay[[part]]$calls
    for (term in Map(variable_code, names(calls), calls)) {
      if (part == "exposure") term <- bquote(offset(log(.(term))))
      formula[[3]] <- call("+", formula[[3]], term)
    }
  }
  structure(list(conditional = formula), class = c("insight_formula", "list"))
}

get_data.partreg <- function(x, source = "environment", ...) {
  if (is.null(x$source$frame)) {
    return(NULL)
  }
  inputs <- unlist(lapply(x$replay, `[[`, "inputs"))
  data <- if (source == "environment") or_null(fitted_data(x, inputs))
  if (is.null(data)) {
    data <- NextMethod(source = "frame")
    if (!gives_frame(x, data)) data <- NULL
  }
  data
}

# insight undoes the model frame's terms to find their variables, which for poly(age, 2) is wrong.
gives_frame <- function(fit, data) {
  tryCatch(error = function(condition) FALSE, {
    terms <- do.call(c, lapply(predicting_parts(fit), function(part) {
      replay_variables(fit$replay[[part]], data, TRUE)
    }))
    frame <- model.frame.partreg(fit)[names(terms)]
    isTRUE(all.equal(lapply(terms, as.vector), lapply(frame, as.vector)))
  })
}

get_coef.partreg <- function(model, ...) {
  found <- if (is.null(model$perturbed)) model$coefficients else model$perturbed
  found[!is.na(model$coefficients)]
}

set_coef.partreg <- function(model, coefs, ...) {
  model$perturbed <- replace(model$coefficients, !is.na(model$coefficients), coefs)
  model$coefficients <- model$perturbed
  model
}

# The default would fall back on other errors than those asked for, and drop any that are missing.
get_vcov.partreg <- function(model, vcov = NULL, ...) {
  if (isFALSE(vcov) || is_forest(model) && (is.null(vcov) || isTRUE(vcov))) {
    return(NULL)
  }
  if (!is.null(vcov) && !isTRUE(vcov)) {
    if (!is.matrix(vcov)) bread.partreg(model)
    return(NextMethod())
  }
  found <- vcov.partreg(model, complete = FALSE)
  if (anyNA(found)) {
    unknown <- rownames(found)[is.na(diag(found))][1]
    warn(sprintf("there are no standard errors, since the fit has none for '%s'", unknown))
  }
  found
}

# A slope is a difference between two points beside a row, and a row on an edge would put the jump
# between two cells into it. So return the rows in whose cells the points are read, which only the
# function that called this one has.
slope_anchors <- function(newdata) {
  labels <- newdata[startsWith(names(newdata), "contrast")]
  sloped <- Reduce(`|`, lapply(labels, grepl, pattern = "[de]Y/[de]X"), FALSE)
  if (!any(sloped)) {
    return(NULL)
  }
  rows <- dynGet("original", NULL)
  if (!identical(nrow(rows), nrow(newdata))) {
    fail("this version of marginaleffects cannot keep a slope in its cell. Use predict(deriv =)")
  }
  for (name in intersect(names(newdata), names(rows))) {
    if (is.double(rows[[name]]) || is.integer(rows[[name]]) && !is.factor(rows[[name]])) {
      newdata[[name]][sloped] <- rows[[name]][sloped]
    }
  }
  newdata
}

get_predict.partreg <- function(model, newdata = insight::get_data(model), type = "response", ...) {
  link <- one_of("type", type, c("response", "link")) == "link"
  newdata <- as.data.frame(newdata)
  anchors <- slope_anchors(newdata)
  parts <- predicting_parts(model)
  new <- new_columns(model, newdata, parts)
  # marginaleffects adds columns of its own, and reads the rows again for each coefficient.
  added <- "^(rowid|term$|contrast|marginaleffects_)"
  attr(new, "unused") <- grep(added, attr(new, "unused"), value = TRUE, invert = TRUE)
  repeated <- if (!is.null(model$perturbed)) "partreg_warning" else character()
  found <- suppressWarnings(classes = repeated, {
    if (is_forest(model) && !link && is.null(anchors)) {
      new_values(model, "predict", new)
    } else {
      new_values(
        model, "curve", new,
        link = link, params = unname(model$perturbed),
        anchors = if (!is.null(anchors)) new_columns(model, anchors, parts)
      )
    }
  })
  rowid <- if (is.null(newdata[["rowid"]])) seq_len(nrow(newdata)) else newdata[["rowid"]]
  data.frame(rowid = rowid, estimate = c(found))
}
