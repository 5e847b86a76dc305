#' A Binned Scatter as a Layer of a ggplot
#'
#' Fits [partreg()] to each group in each panel, and draws what [plot.partreg()] does: a dot and an
#' interval for each cell, the confidence band, and any fitted curve.
#'
#' The layer needs the aesthetics `x` and `y`, and also reads `weight`. Its groups and panels are
#' those of `partreg(by = )`, so the whole layer holds its controls and absorbed effects at one
#' value. A discrete `x` is one predictor, with a cell for each level, unless a `partition` joins
#' neighbours on the axis. A group that cannot be fitted is left out with a warning.
#'
#' As with `geom_smooth`, the fit is made after the scales' transformations, so under
#' `scale_y_log10()` a dot is a geometric mean. A reversed scale only turns the picture round. A
#' rule's `breaks` and `edges` are in the data's units. The `width` and `offset` of [cubic()] are in
#' the scale's, as a histogram's `binwidth` is. A few huge intervals run off the panel;
#' `coord_cartesian(ylim = )` shows them.
#'
#' `after_stat()` can use `n`, the rows in a dot's cell, as in `aes(size = after_stat(n))`.
#'
#' @param mapping,data,position,na.rm,show.legend,inherit.aes As for any layer.
#' @param ... Arguments of [partreg()], such as `partition`, `degree` or `family`, and aesthetics
#'   to set, such as `colour`. Other columns of the data are named in formulas or as text, as in
#'   `controls = ~ age` or `cluster = "firm"`.
#' @param dots,intervals,band,curve Whether to draw each part. By default a panel with more than
#'   three groups has no intervals or bands, and there is a curve if `degree` is above 0.
#' @param polynomial The degree of a polynomial to overlay, as a dashed line.
#' @param level The confidence level.
#' @return A layer to add to a ggplot.
#' @examplesIf requireNamespace("ggplot2", quietly = TRUE)
#' library(ggplot2)
#' ggplot(mpg, aes(displ, hwy, colour = drv)) +
#'   geom_partreg(partition = equal_count(5))
#' @md
#' @export
geom_partreg <- function(mapping = NULL, data = NULL, ..., dots = TRUE, intervals = NULL,
                         band = NULL, curve = NULL, polynomial = NULL, level = 0.95,
                         position = "identity", na.rm = FALSE, show.legend = NA,
                         inherit.aes = TRUE) {
  given <- list(...)
  for (name in intersect(names(given), c("formula", "by", "weights"))) {
    fail("geom_partreg() has no %s. Map x, y, weight, and colour or group, in aes()", name)
  }
  for_fit <- names(given) %in% names(formals(partreg))
  parts <- Filter(Negate(is.null), list(
    dots = dots, intervals = intervals, band = band, curve = curve, polynomial = polynomial,
    alpha = alpha_of(level)
  ))
  options <- given[for_fit]
  if ("." %in% unlist(lapply(Filter(is.language, options), all.vars))) {
    fail("geom_partreg() cannot tell which columns a dot in a formula stands for. Name them")
  }
  # A stat sees only aesthetics, so for the sake of other columns, one of these numbers the rows.
  kept <- new.env()
  others <- other_columns(options)
  if (length(others)) {
    own <- if (is.null(data)) identity else ggplot2::fortify(data)
    data <- function(rows) {
      rows <- if (is.function(own)) own(rows) else own
      kept$rows <- if (is.data.frame(rows)) rows else as_frame(list(), NROW(others[[1]]))
      replace(kept$rows, ".row", list(seq_len(nrow(kept$rows))))
    }
    mapping <- do.call(ggplot2::aes, c(as.list(mapping), row = quote(.row)))
  }
  ggplot2::layer(
    binned_geom(), binned_stat(options, parts, kept), data, mapping, position,
    c(given[!for_fit], na.rm = na.rm),
    inherit.aes = inherit.aes, show.legend = show.legend
  )
}

binned_stat <- function(options, parts, kept) {
  ggplot2::ggproto(
    "StatPartreg", ggplot2::Stat,
    required_aes = c("x", "y"), optional_aes = c("weight", "row"),
    dropped_aes = c("y", "weight", "row", "series"), finish_layer = uncut,
    compute_group = function(data, scales, curves) {
      rows <- curves[[as.character(data$series[1])]]
      if (is.null(rows)) data.frame() else rows[rows$owner == data$group[1], names(rows) != "owner"]
    },
    compute_layer = function(self, data, params, layout) {
      if (all(c("x", "y") %in% names(data))) {
        scales <- layout$get_scales(data$PANEL[1])
        if (scales$y$is_discrete()) {
          fail("y must be numeric. For a share, use as.numeric(condition)")
        }
        used <- c("x", "y", "weight")
        data <- ggplot2::remove_missing(data, params$na.rm, used, "stat_partreg", finite = TRUE)
        if (!nrow(data)) {
          return(data)
        }
        data$series <- series_of(data, scales$x$is_discrete())
        params$curves <- layer_curves(data, kept$rows, scales, options, parts)
      }
      rows <- ggplot2::ggproto_parent(ggplot2::Stat, self)$compute_layer(data, params, layout)
      if (!nrow(rows)) {
        return(rows)
      }
      values <- c("estimate", "lower", "upper")
      read <- rows[c("group", "layer", "cell", "x", "n", values)]
      rows[c("y", "ymin", "ymax")] <- rows[values]
      cut_to(rows[setdiff(names(rows), values)], python("plots", "layer_view", list(rows = read)))
    }
  )
}

binned_geom <- function() {
  draw <- function(data, panel_params, coord) {
    part <- function(geom, rows, opacity, ...) {
      rows$alpha <- opacity * ifelse(is.na(rows$alpha), 1, rows$alpha)
      rows[names(list(...))] <- lapply(list(...), rep_len, nrow(rows))
      if (nrow(rows)) geom$draw_panel(rows, panel_params, coord)
    }
    # With no line or band to follow, the eye cannot tell which dots belong together.
    is_bare <- all(data$layer == "dots" & is.na(data$ymin)) && any(data$group != data$group[1])
    is_bare <- is_bare && anyDuplicated(data$group)
    data$group <- as.integer(interaction(data$group, data$piece, drop = TRUE))
    data$fill <- ifelse(is.na(data$fill), data$colour, data$fill)
    of <- split(data, factor(data$layer, c("band", "curve", "polynomial", "dots")))
    known <- function(rows) rows[is.finite(rows$ymin + rows$ymax), ]
    grid::grobTree(
      part(ggplot2::GeomRibbon, known(of$band), 0.16, colour = NA),
      part(ggplot2::GeomPath, of$curve, 1),
      part(ggplot2::GeomPath, of$polynomial, 1, linetype = "dashed"),
      if (is_bare) part(ggplot2::GeomPath, of$dots, 0.55),
      part(ggplot2::GeomLinerange, known(of$dots), 0.55),
      part(ggplot2::GeomPoint, of$dots[!is.na(of$dots$y), ], 1)
    )
  }
  ggplot2::ggproto(
    "GeomPartreg", ggplot2::Geom,
    required_aes = c("x", "y"), draw_panel = draw, draw_key = ggplot2::draw_key_point,
    handle_na = function(data, params) data[!is.na(data$x), ],
    default_aes = ggplot2::aes(
      colour = "#0072B2", fill = NA, alpha = NA, size = 1.8, shape = 19, stroke = 0.5,
      linewidth = 0.45, linetype = 1
    )
  )
}
