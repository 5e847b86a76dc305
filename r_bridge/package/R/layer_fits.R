# The fits behind a layer of geom_partreg(). A series is the rows that get one curve.

# Return the options that read more of the data than the aesthetics.
other_columns <- function(options) {
  given <- c(
    options[intersect(names(options), c(column_options, "subset"))],
    options$partition$options[c("within", "reference")]
  )
  Filter(function(value) is.character(value) || length(value) > 1 || is.list(value), given)
}

# Number the series. ggplot2 gives each level of a discrete x a group of its own, but the levels are
# cells of one fit, even if they also differ in colour.
series_of <- function(data, is_discrete) {
  keys <- function(names) row_keys(lapply(data[c("PANEL", names)], as.vector))
  by <- "group"
  if (is_discrete) {
    aesthetics <- setdiff(names(Filter(is_category, as.list(data))), c("PANEL", "label"))
    if (identical(keys("group"), keys(c("x", aesthetics)))) {
      by <- Filter(function(name) !identical(keys("x"), keys(c("x", name))), aesthetics)
    }
  }
  keys(by)
}

# Return how a scale's positions go `to` the numbers that are fitted and come `back`, and how to
# `place` points that are in the data's units. The numbers rise with the data's, whatever the scale.
numeric_axis <- function(scale, positions) {
  change <- scale$get_transformation()
  ends <- as.double(change$inverse(range(positions)))
  way <- if (isTRUE(ends[1] > ends[2])) -1 else 1
  turned <- function(values) way * as.double(values)
  moved <- function(points) turned(suppressWarnings(change$transform(points)))
  place <- function(points) {
    if (!is.numeric(points)) fail("the scale of x has numbers, so breaks and edges must too")
    # A point beyond the scale's reach, such as -1 on a log scale, cuts no rows apart.
    moved(points)[which((points > mean(ends)) == (moved(points) > moved(mean(ends))))]
  }
  list(to = turned, back = turned, place = place)
}

# Dates and times are fitted as what they are, so that a rule's options can be too.
predictor_axis <- function(scale, positions) {
  if (scale$is_discrete()) {
    place <- function(points) as.double(if (is.numeric(points)) points else scale$map(points))
    return(list(to = as.double, back = identity, place = place))
  }
  change <- scale$get_transformation()
  if (change$name %in% c("date", "time", "hms")) {
    list(to = change$inverse, back = as.double, place = identity)
  } else {
    numeric_axis(scale, positions)
  }
}

rule_on_axis <- function(rule, axis) {
  for (name in intersect(c("breaks", "edges"), names(rule$options))) {
    points <- rule$options[[name]]
    if (is.list(points) && length(points) == 1) points <- points[[1]]
    if (length(points)) rule$options[[name]] <- axis$place(points)
  }
  rule
}

# Return the fit of each series in a layer's `data`, or the reason that it has none. `columns` are
# the layer's own, before ggplot2 dropped or repeated any rows.
fit_series <- function(data, columns, axes, options) {
  for (name in intersect(names(other_columns(options)), names(options))) {
    value <- options[[name]]
    if (!is.language(value) && NROW(value) == nrow(columns)) {
      options[[name]] <- rows_of(value, data$row)
    }
  }
  rows <- as.list(columns[data$row, , drop = FALSE])
  rows[c(".x", ".y", ".series")] <- list(axes$x$to(data$x), axes$y$to(data$y), data$series)
  series <- unique(data$series)
  if (length(series) > 1) options$by <- ".series"
  named <- function(value) stats::setNames(rep(list(value), length(series)), series)
  tryCatch(partreg_error = function(condition) named(conditionMessage(condition)), {
    fit <- do.call(partreg, c(list(.y ~ .x, quote(rows), weights = data$weight), options))
    if (is.null(fit$by)) named(fit) else c(fit$groups, ask(fit, "set_aside"))
  })
}

# Return what is drawn of one series, on the scales, with the group that is the `owner` of each row.
series_curve <- function(fit, data, axes, parts) {
  rows <- python("plots", "layer_rows", c(list(handle = handle(fit)), parts))
  rows$x <- axes$x$back(rows$x)
  values <- lapply(rows[c("estimate", "lower", "upper")], axes$y$back)
  if (axes$y$back(1) < 0) values[c("lower", "upper")] <- values[c("upper", "lower")]
  rows[names(values)] <- values
  groups <- data[!duplicated(data$group), ]
  distances <- abs(outer(rows$x, as.double(groups$x), "-"))
  rows$owner <- groups$group[max.col(-replace(distances, is.na(distances), 0), "first")]
  rows
}

# Return what is drawn of each series, named by its number.
layer_curves <- function(data, columns, scales, options, parts) {
  axes <- list(x = predictor_axis(scales$x, data$x), y = numeric_axis(scales$y, data$y))
  is_plain <- is.null(options$family) || read_family(options$family)$family == "gaussian"
  if (!is_plain && !scales$y$get_transformation()$name %in% c("identity", "reverse")) {
    fail(paste(
      "the family describes y itself, but the scale transforms y before the fit.",
      "Transform the plot's coordinates instead"
    ))
  }
  options$partition <- rule_on_axis(options$partition, axes$x)
  if (scales$x$is_discrete()) {
    by_level <- is.null(options$partition) || identical(options$partition, level_cells())
    if (by_level) options$partition <- edges(seq_len(max(data$x)) + 0.5)
    parts <- utils::modifyList(list(band = FALSE, intervals = TRUE), parts)
  }
  series <- split(data, data$series)
  # One fit has room for only so many groups, so they are fitted together only if that matters.
  is_joint <- length(c(options$controls, options$absorb)) || isTRUE(options$shared_cells)
  if (length(series) == 1) options$shared_cells <- NULL
  batches <- if (is_joint) list(data) else unname(series)
  fits <- do.call(c, lapply(batches, fit_series, columns, axes, options))
  in_panel <- table(data$PANEL[!duplicated(data$series)])
  Map(series, fits[names(series)], f = function(own, fit) {
    parts$groups <- in_panel[[own$PANEL[1]]]
    tryCatch(partreg_error = function(condition) left_out(own, conditionMessage(condition)), {
      if (!inherits(fit, "partreg")) fail("%s", c(fit, "it has no complete rows")[1])
      series_curve(fit, own, axes, parts)
    })
  })
}

left_out <- function(rows, reason) {
  size <- sprintf(ngettext(nrow(rows), "%d row", "%d rows"), nrow(rows))
  warn(sprintf("geom_partreg() left out a group of %s: %s", size, reason))
  NULL
}
