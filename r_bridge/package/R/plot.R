#' Plot a Partition Regression
#'
#' Draws a fit or a stable sequence with base graphics or with ggplot2. The picture is the one that
#' Python draws.
#'
#' Layers, scales, facets and themes can be added to the result of `autoplot`. Its data are the
#' dots, as `x` and `y`. Groups are in the column `group`, and in one named as `by` is.
#'
#' Base graphics have no asinh scale. To add to such a plot, place a value at
#' `asinh(value / width)`, where `width` is `x_width` or `y_width` in the `"labels"` attribute of
#' the plot's data.
#'
#' @param x,object A fit or a stable sequence.
#' @param kind By default `"curve"` for one predictor, `"map"` for two, and `"tree"` or `"forest"`
#'   for more. Also `"fan"`, `"diagnostics"`, `"size"`, `"difference"` for groups, and
#'   `"calibration"` if the one predictor is a model's prediction of y. A sequence has `"levels"`,
#'   `"loss"` and `"curve"`. A random forest has `"importance"`, `"partial"` for the option
#'   `predictor`, and `"calibration"`.
#' @param level The confidence level, if not 0.95.
#' @param probs The levels of a fan's quantiles.
#' @param ... Options of the kind. A curve has the switches `dots`, `intervals`, `curve` and `band`,
#'   a `polynomial` degree to overlay, and `deriv`. A map and the diagnostics have the `value` to
#'   show, a tree the most `leaves`, and a forest plot `sort`. A curve and a map choose their
#'   `x_scale` and `y_scale`, unless these are given as `"linear"`, `"log"` or `"asinh"`. `plot`
#'   also takes graphical parameters such as `main`, `ylim` and `col`.
#' @return `plot_data` returns the data frame that a plot shows, and `plot` returns it invisibly.
#'   `autoplot` returns a ggplot.
#' @seealso [geom_partreg()]
#' @examples
#' fit <- partreg(waiting ~ eruptions, faithful, equal_count(6))
#' plot(fit, polynomial = 1, main = "Old Faithful")
#' plot(fit, "fan")
#' @md
#' @export
plot.partreg <- function(x, kind = NULL, ...) {
  options <- list(...)
  if (sum(nzchar(names(options))) < length(options)) fail("the options of a plot must be named")
  graphical <- names(options) %in% c(names(formals(graphics::plot.default)), names(graphics::par()))
  scene <- do.call(ask_plot, c(list(x, TRUE, kind), options[!graphical]))
  of_marks <- names(options) %in% c("col", "lty", "lwd", "pch", "cex", "bg")
  is_map <- !is.null(scene$panels[[1]]$fill)
  for (name in names(options)[names(options) == "type" | of_marks & is_map]) {
    fail("a plot of kind '%s' cannot obey %s", scene$labels$kind, name)
  }
  draw_scene(scene, options[of_marks], options[graphical & !of_marks])
  invisible(scene$frame)
}

#' @rdname plot.partreg
#' @usage NULL
#' @export
plot.stable_sequence <- plot.partreg

#' @rdname plot.partreg
#' @exportS3Method ggplot2::autoplot
autoplot.partreg <- function(object, kind = NULL, ...) as_ggplot(ask_plot(object, TRUE, kind, ...))

#' @rdname plot.partreg
#' @usage NULL
#' @exportS3Method ggplot2::autoplot
autoplot.stable_sequence <- autoplot.partreg

#' @rdname plot.partreg
#' @export
plot_data <- function(x, ...) UseMethod("plot_data")

#' @rdname plot.partreg
#' @export
plot_data.partreg <- function(x, kind = NULL, level = NULL, probs = NULL, ...) {
  ask_plot(x, FALSE, kind, ..., level = level, probs = probs)$frame
}

#' @export
plot_data.stable_sequence <- function(x, kind = NULL, ...) {
  no_more_arguments(...)
  ask_plot(x, FALSE, kind)$frame
}

# Return a plot's data, and if asked its scene, which partreg/plots/scene.py describes.
ask_plot <- function(.x, .with_scene, .kind, ..., level = NULL, probs = NULL) {
  is_fit <- inherits(.x, "partreg")
  if (!is_fit) no_more_arguments(...)
  source <- if (is_fit) handle(.x) else stored(.x)
  options <- list(source = source, with_scene = .with_scene, kind = .kind, ...)
  if (!is.null(level)) options$alpha <- alpha_of(level)
  if (!is.null(probs)) options[["q"]] <- probs
  found <- python("plots", "plot", options)
  found$frame <- structure(from_one(found$frame), labels = found$labels)
  found
}

# A scene counts dates in days since 1970.
on_axis <- function(values, axis) {
  if (is.null(axis$epoch)) {
    return(values)
  }
  axis$epoch + values * if (inherits(axis$epoch, "Date")) 1 else 86400
}

# Return a mark's points, with each coordinate as `place` puts it on its axis.
placed <- function(mark, panel, place) {
  points <- mark$points
  for (name in grep(if (is.null(mark$side)) "^[xy]" else "^y", names(points), value = TRUE)) {
    points[[name]] <- place(points[[name]], panel[[substr(name, 1, 1)]])
  }
  points
}

pch_of <- c(circle = 21, square = 22, diamond = 23, up = 24, down = 25, ring = 1, cross = 4)
