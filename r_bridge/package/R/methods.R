# The methods that lm() has, apart from those that give a value for each row.

coefficient_table <- function(fit, level = 0.95) {
  table <- ask(fit, "coefficients", alpha = alpha_of(level))
  data.frame(term = names(fit$coefficients), table)
}

coefficient_matrix <- function(table) {
  names <- c("Estimate", "Std. Error", "t value", "Pr(>|t|)")
  structure(as.matrix(table[2:5]), dimnames = list(table$term, names))
}

by_coefficient <- function(fit, square, complete) {
  labels <- names(fit$coefficients)
  kept <- complete | !is.na(fit$coefficients)
  structure(square, dimnames = list(labels, labels))[kept, kept, drop = FALSE]
}

vcov.partreg <- function(object, complete = TRUE, ...) {
  no_more_arguments(...)
  by_coefficient(object, ask(object, "covariance"), complete)
}

limit_names <- function(level) percent(c(1 - level, 1 + level) / 2, " ")

confint.partreg <- function(object, parm, level = 0.95, ...) {
  no_more_arguments(...)
  table <- coefficient_table(object, level)
  limits <- cbind(table$conf.low, table$conf.high)
  dimnames(limits) <- list(table$term, limit_names(level))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

# A fit always knows its rows, so there is nothing to fall back on.
nobs.partreg <- function(object, use.fallback = FALSE, ...) {
  no_more_arguments(...)
  object$nobs
}

formula.partreg <- function(x, ...) {
  no_more_arguments(...)
  stats::formula(x$terms)
}

model.frame.partreg <- function(formula, ...) {
  no_more_arguments(...)
  if (lacks_model(formula)) refit_old(formula)
  source <- formula$source
  frame <- source$frame
  if (is.null(frame)) {
    return(NULL)
  }
  if (!is.null(formula$group)) {
    frame <- frame[names(fitted.partreg(formula)), , drop = FALSE]
  } else if (length(source$skipped)) {
    frame <- frame[-source$skipped, , drop = FALSE]
  }
  structure(copied(frame), terms = formula$terms, na.action = formula$na.action)
}

used_weights <- function(fit) {
  name <- fit$source$options$weights
  if (!is.null(name)) model.frame.partreg(fit)[[name]]
}

weights.partreg <- function(object, type = c("prior", "working"), ...) {
  no_more_arguments(...)
  if (one_of("type", type, c("prior", "working")) == "working") {
    return(column(linear_part(object, "working_weights", "weights()")))
  }
  found <- used_weights(object)
  if (!is.null(found)) stats::napredict(object$na.action, found)
}

print_call <- function(fit) {
  shown <- if (is.null(fit$call)) stats::formula(fit$terms) else fit$call
  cat("\nCall:\n", paste(deparse(shown, nlines = 10), collapse = "\n"), "\n\n", sep = "")
}

# Print a table, or only its ends if it is long.
print_rows <- function(table, max_rows, digits) {
  ends <- max(max_rows %/% 3, 1)
  cut <- nrow(table) > max(max_rows, 2)
  shown <- if (cut) table[c(seq_len(ends), nrow(table) - ends + seq_len(ends)), ] else table
  text <- as.matrix(format(shown[-1], digits = digits))
  rownames(text) <- shown[[1]]
  if (cut) {
    text <- rbind(text[seq_len(ends), , drop = FALSE], "", text[-seq_len(ends), , drop = FALSE])
    rownames(text)[ends + 1] <- sprintf("... %d more", nrow(table) - 2 * ends)
  }
  print(text, quote = FALSE, right = TRUE)
}

print.partreg <- function(x, digits = max(3, getOption("digits") - 3), max_rows = 30, ...) {
  no_more_arguments(...)
  print_call(x)
  cat("Coefficients:\n")
  table <- list2DF(list(term = names(x$coefficients), Estimate = unname(x$coefficients)))
  print_rows(table, max_rows, digits)
  cat("\n")
  invisible(x)
}

in_r_words <- function(report) {
  report$facts <- unlist(report$facts)
  report$facts[["Partition"]] <- rule_in_r(report$facts[["Partition"]])
  report$notes <- in_r_terms(unlist(report$notes))
  report
}

print_facts <- function(x, heading) {
  print_call(x)
  cat(paste(format(paste0(names(x$facts), ":")), x$facts), "", heading, sep = "\n")
}

print_notes <- function(x) {
  cat("", strwrap(x$notes, exdent = 2), "", sep = "\n")
  invisible(x)
}

summary.partreg <- function(object, level = 0.95, ...) {
  no_more_arguments(...)
  if (!is.null(object$by)) {
    summaries <- lapply(object$groups, summary.partreg, level)
    names(summaries) <- paste(object$by, "=", names(summaries))
    return(structure(summaries, class = "listof"))
  }
  found <- in_r_words(ask(object, "summary", alpha = alpha_of(level)))
  coefficients <- coefficient_matrix(coefficient_table(object, level))
  structure(class = "summary.partreg", list(
    call = object$call, terms = object$terms, facts = found$facts, level = level,
    cells = from_one(found$cells), coefficients = coefficients,
    slopes = coefficients[found$slopes, , drop = FALSE],
    controls = utils::tail(coefficients, found$controls), r.squared = found$rsquared,
    adj.r.squared = found$rsquared_adj, df = c(found$df_model, object$df.residual),
    cov_type = found$cov_type, notes = found$notes
  ))
}

print.summary.partreg <- function(x, digits = max(3, getOption("digits") - 3), max_rows = 60,
                                  signif.stars = getOption("show.signif.stars"), ...) {
  no_more_arguments(...)
  print_facts(x, if (is.null(x$cells)) "Coefficients:" else "Cells:")
  if (is.null(x$cells)) {
    stats::printCoefmat(x$coefficients, digits = digits, signif.stars = signif.stars)
  } else {
    shown <- x$cells[-1]
    names(shown) <- c("rule", "n", "Estimate", "Std. Error", limit_names(x$level))
    print_rows(shown, max_rows, digits)
  }
  if (NROW(x$slopes)) {
    cat("\nSlopes:\n")
    slopes <- data.frame(term = rownames(x$slopes), x$slopes, check.names = FALSE)
    print_rows(slopes, max_rows, digits)
  }
  if (nrow(x$controls)) {
    cat("\nControls:\n")
    stats::printCoefmat(x$controls, digits = digits, signif.stars = signif.stars)
  }
  print_notes(x)
}
