# Each kind of plot as a scene of marks, which base graphics and ggplot2 both draw.
#
# A scene is a frame with a row for each point: its `mark` ("tile", "area", "line", "dashed", "bar",
# "link", "guide", "dot" or "blank"), the `piece` that it is joined to, `x`, `y`, a tile's `value`,
# and its `group`.

plot_data <- function(x, ...) UseMethod("plot_data")

labelled <- function(found) structure(from_one(found$frame), labels = found$labels)

plot_data.partreg <- function(x, kind = NULL, level = NULL, probs = NULL, ...) {
  options <- list(x, "plot_data", kind = kind, ...)
  if (!is.null(level)) options$alpha <- alpha_of(level)
  if (!is.null(probs)) options[["q"]] <- probs
  labelled(do.call(ask, options))
}

plot_data.stable_sequence <- function(x, kind = NULL, ...) {
  no_more_arguments(...)
  labelled(ask_sequence(x, "plot_data", kind = kind))
}

marks <- function(mark, x, y, piece = 1, value = NA_real_) {
  if (length(x)) data.frame(mark, piece = paste(mark, piece), x, y = as.double(y), value)
}

bars <- function(x, y, x_end, y_end) marks("bar", c(x, x_end), c(y, y_end), seq_along(x))

areas <- function(x, lower, upper, piece) {
  known <- is.finite(lower) & is.finite(upper)
  piece <- paste(piece, cumsum(!known))[known]
  outline <- function(there, back) c(there[known], rev(back[known]))
  marks("area", outline(x, x), outline(lower, upper), c(piece, rev(piece)))
}

# The line at each break, and that at 0 behind a difference.
guides <- function(data, labels) {
  at <- data$x[data$layer == "breaks"]
  zero <- data[data$layer == "zero", ]
  heights <- rep(unlist(labels$y_limits), each = length(at))
  rbind(marks("guide", c(at, at), heights, seq_along(at)), marks("guide", zero$x, zero$estimate, 0))
}

curve_marks <- function(data, labels) {
  layers <- split(data, factor(data$layer, c("dots", "curve", "band", "polynomial")))
  dots <- layers$dots
  band <- layers$band
  diagonal <- data$layer == "diagonal"
  gap <- data$estimate[data$layer == "missing"]
  rbind(
    areas(band$x, band$lower, band$upper, band$piece),
    marks("line", layers$curve$x, layers$curve$estimate, layers$curve$piece),
    marks("dashed", layers$polynomial$x, layers$polynomial$estimate, layers$polynomial$piece),
    guides(data, labels),
    bars(dots$x, dots$lower, dots$x, dots$upper),
    if (isTRUE(labels$join_dots)) marks("link", dots$x, dots$estimate),
    marks("dot", dots$x, dots$estimate),
    marks("dashed", data$x[diagonal], data$estimate[diagonal], "diagonal"),
    # The cell of a missing predictor has no place on the axis, so its level runs across the plot.
    if (length(gap)) marks("dashed", range(data$x, na.rm = TRUE), gap, "missing")
  )
}

fan_marks <- function(data) {
  lines <- split(data[order(data$x), ], data$q[order(data$x)])
  count <- length(lines)
  shades <- lapply(seq_len(count %/% 2), function(depth) {
    areas(lines[[1]]$x, lines[[depth]]$estimate, lines[[count + 1 - depth]]$estimate, depth)
  })
  middle <- if (count %% 2) lines[[(count + 1) / 2]]
  rbind(do.call(rbind, shades), traced(middle$x, middle$estimate))
}

row_marks <- function(data) {
  y <- rev(seq_len(nrow(data)))
  # A split has no estimate, but its row must be in view.
  room <- marks("blank", rep(mean(c(data$estimate, data$lower), na.rm = TRUE), 2), range(y))
  rbind(room, bars(data$lower, y, data$upper, y), marks("dot", data$estimate, y))
}

traced <- function(x, y) rbind(marks("line", x, y), marks("dot", x, y))

step_marks <- function(data) {
  ends <- pmin(pmax(c(data$lower, data$upper), -1), 1)
  if (all(is.finite(data$lower))) ends <- c(data$lower, data$upper)
  marks("line", ends, rep(data$estimate, 2), seq_len(nrow(data)))
}

kind_marks <- function(data, labels) {
  switch(labels$kind,
    curve = if (is.null(data$layer)) step_marks(data) else curve_marks(data, labels),
    calibration = curve_marks(data, labels),
    map = marks("tile", data$x, data$y, data$piece, data$value),
    tree = ,
    forest = row_marks(data),
    fan = fan_marks(data),
    diagnostics = marks("dot", data$x, data$value),
    size = traced(data$size, data$risk),
    loss = traced(data$level, data$loss),
    levels = rbind(traced(data$level, data$variation), marks("dashed", data$level, data$bound))
  )
}

level_ticks <- function(levels) if (length(levels)) stats::setNames(seq_along(levels) - 1, levels)

# The positions and names of the ticks on the vertical axis, where they are not numbers.
row_ticks <- function(data, labels) {
  if (labels$kind == "map" && is.object(data$y)) {
    ticks <- pretty(data$y)
    return(stats::setNames(as.double(ticks), format(ticks)))
  }
  if (!labels$kind %in% c("tree", "forest") || nrow(data) > 50) {
    return(level_ticks(unlist(labels$y_levels)))
  }
  rules <- ifelse(nchar(data$rule) > 56, paste0(substr(data$rule, 1, 53), "..."), data$rule)
  if (labels$kind == "tree") rules <- format(paste0(strrep("| ", data$depth), rules))
  stats::setNames(rev(seq_len(nrow(data))), rules)
}

# The scale, limits and ticks that Python chose for an axis whose points have these values.
axis_view <- function(labels, axis, values) {
  part <- function(name) unlist(labels[[paste0(axis, "_", name)]])
  view <- list(scale = c(part("scale"), "linear")[1], width = part("width"), label = part("label"))
  view$limits <- part("limits")
  if (length(view$limits) && is.object(values)) {
    days <- view$limits
    view$limits <- if (inherits(values, "Date")) .Date(days) else .POSIXct(86400 * days)
    attr(view$limits, "tzone") <- attr(values, "tzone")
  }
  view$ticks <- if (axis == "x") level_ticks(part("levels"))
  if (view$scale != "linear") {
    view$label <- sprintf("%s (%s scale)", view$label, view$scale)
    ticks <- part("ticks")
    view$ticks <- stats::setNames(ticks, trimws(formatC(ticks, 7, format = "g", big.mark = ",")))
  }
  view
}

# Return a panel for each group, or one for all of them if their curves can be overlaid.
scene_of <- function(data) {
  labels <- attr(data, "labels")
  if ("missing" %in% data$layer) labels$x_label <- paste(labels$x_label, "(dashed level: missing)")
  group <- if (is.null(labels$group_label)) rep("", nrow(data)) else as.character(data$group)
  parts <- split(data, factor(group, unique(group)))
  panels <- Map(function(part, name) {
    points <- kind_marks(part, labels)
    points$piece <- paste(name, points$piece)
    points$group <- factor(name, names(parts))
    points <- points[is.finite(points$x) & is.finite(points$y), ]
    # A log scale has no place for a limit of 0 or less, which is drawn as running off the plot.
    if (identical(labels$y_scale, "log")) points$y <- pmax(points$y, labels$y_limits[[1]] / 1000)
    list(points = points, y_ticks = row_ticks(part, labels))
  }, parts, names(parts))
  everything <- do.call(rbind, unname(lapply(panels, `[[`, "points")))
  c(labels, list(
    points = everything, across = axis_view(labels, "x", everything$x),
    up = axis_view(labels, "y", everything$y),
    panels = if (labels$kind == "curve") list(list(points = everything)) else panels
  ))
}

# The legend of a curve: each group's name, and the slope of its line if it has one.
legend_text <- function(scene) {
  groups <- levels(scene$points$group)
  slopes <- unlist(scene$slopes)
  if (scene$kind != "curve" || length(slopes) && identical(groups, "")) {
    slopes
  } else if (length(slopes)) {
    paste0(groups, ": ", slopes)
  } else if (length(groups) > 1) {
    groups
  }
}

# Okabe and Ito's colours, which colour-blind readers can tell apart.
group_colours <- function(count) {
  rep_len(unname(grDevices::palette.colors(8)[c(6, 7, 4, 8, 2, 3, 1)]), count)
}
