# Drawing a scene with base graphics, and with ggplot2.

# Return x and y with NA between pieces, where base graphics lift the pen.
joined <- function(points) {
  rows <- split(seq_len(nrow(points)), factor(points$piece, unique(points$piece)))
  rows <- unlist(lapply(rows, c, NA), use.names = FALSE)
  list(x = as.double(points$x)[rows], y = points$y[rows])
}

# Dots shrink where there are many.
dot_size <- function(count) min(max(6.5 / sqrt(count), 0.4), 1)

# Base graphics have no asinh scale, so such an axis holds transformed values.
position <- function(values, view) if (view$scale == "asinh") asinh(values / view$width) else values

draw_marks <- function(points, colour, style) {
  layers <- split(points, factor(points$mark, c("area", "line", "dashed", "bar", "link", "dot")))
  shade <- grDevices::adjustcolor(colour, 0.16)
  if (nrow(layers$area)) graphics::polygon(joined(layers$area), col = shade, border = NA)
  pen <- function(draw, at, ...) do.call(draw, c(list(at), utils::modifyList(list(...), style)))
  faint <- grDevices::adjustcolor(colour, 0.55)
  pen(graphics::lines, joined(rbind(layers$bar, layers$link)), col = faint)
  graphics::lines(joined(points[points$mark == "guide", ]), col = "grey35", lty = "dotted")
  pen(graphics::lines, joined(layers$line), col = colour)
  pen(graphics::lines, joined(layers$dashed), col = colour, lty = "dashed")
  dots <- list(x = layers$dot$x, y = layers$dot$y)
  pen(graphics::points, dots, col = colour, pch = 16, cex = dot_size(length(dots$x)))
}

draw_tiles <- function(points, scene) {
  breaks <- pretty(scene$points$value, 8)
  if (length(breaks) == 1) breaks <- breaks + c(-0.5, 0.5)
  colours <- grDevices::hcl.colors(length(breaks) - 1)
  shade <- findInterval(points$value[!duplicated(points$piece)], breaks, all.inside = TRUE)
  graphics::polygon(joined(points), col = colours[shade], border = colours[shade], lwd = 0.5)
  graphics::legend(
    "topleft",
    legend = rev(paste(breaks[-length(breaks)], "to", breaks[-1])), fill = rev(colours),
    title = scene$value_label, inset = c(1, 0), xpd = NA, bty = "n", cex = 0.8
  )
}

draw_panel <- function(panel, title, scene, colours, style, ...) {
  points <- panel$points
  across <- scene$across
  up <- scene$up
  points$x <- position(points$x, across)
  points$y <- position(points$y, up)
  ticks <- c(panel$y_ticks, up$ticks)
  font <- if (scene$kind == "tree") "mono" else ""
  margins <- graphics::par("mai")
  if (length(panel$y_ticks)) {
    widths <- graphics::strwidth(names(ticks), "inches", cex = 0.8, family = font)
    margins[2] <- max(margins[2], min(max(widths) + 0.3, 0.6 * graphics::par("fin")[1]))
  }
  if (scene$kind == "map") margins[4] <- 1.3
  if (!identical(margins, graphics::par("mai"))) {
    old <- graphics::par(mai = margins)
    on.exit(graphics::par(old))
  }
  logged <- c(x = across$scale == "log" || scene$kind == "size", y = up$scale == "log")
  frame <- list(
    x = range(points$x), y = range(points$y), type = "n", main = title,
    xlim = across$limits, ylim = up$limits, xlab = across$label, ylab = up$label,
    log = paste(names(which(logged)), collapse = ""),
    xaxt = if (length(across$ticks)) "n" else "s", yaxt = if (length(ticks)) "n" else "s"
  )
  frame <- utils::modifyList(frame, list(...))
  frame$xlim <- position(frame[["xlim"]], across)
  frame$ylim <- position(frame[["ylim"]], up)
  do.call(graphics::plot, frame)
  if (length(across$ticks)) graphics::axis(1, position(across$ticks, across), names(across$ticks))
  if (length(up$ticks)) {
    graphics::axis(2, position(ticks, up), names(ticks))
  } else if (length(ticks)) {
    graphics::axis(2, ticks, names(ticks), las = 1, cex.axis = 0.8, family = font)
  }
  if (identical(scene$zero_axis, "y")) graphics::abline(h = 0, col = "grey45")
  if (identical(scene$zero_axis, "x")) graphics::abline(v = 0, col = "grey45")
  if (scene$kind == "map") {
    draw_tiles(points, scene)
  } else {
    Map(draw_marks, split(points, points$group), colours, MoreArgs = list(style = style))
  }
}

# Return the corner of the current plot where a legend would hide the fewest dots and lines.
emptiest_corner <- function(scene) {
  points <- scene$points[scene$points$mark %in% c("dot", "line"), ]
  x <- graphics::grconvertX(position(as.double(points$x), scene$across), to = "npc")
  y <- graphics::grconvertY(position(points$y, scene$up), to = "npc")
  hidden <- crossprod(cbind(y > 0.65, y < 0.35), cbind(x < 0.35, x > 0.65))
  c("topleft", "bottomleft", "topright", "bottomright")[which.min(hidden)]
}

plot.partreg <- function(x, kind = NULL, ...) {
  options <- list(...)
  if (sum(nzchar(names(options))) < length(options)) fail("the options of a plot must be named")
  graphical <- names(options) %in% c(names(formals(graphics::plot.default)), names(graphics::par()))
  data <- do.call(plot_data, c(list(x, kind = kind), options[!graphical]))
  scene <- scene_of(data)
  groups <- levels(scene$points$group)
  of_marks <- names(options) %in% c("col", "lty", "lwd", "pch", "cex", "bg")
  for (name in names(options)[names(options) == "type" | of_marks & scene$kind == "map"]) {
    fail("a plot of kind '%s' cannot obey %s", scene$kind, name)
  }
  style <- options[of_marks & names(options) != "col"]
  colours <- c(options[["col"]], if (is.null(options[["col"]])) group_colours(length(groups)))
  colours <- rep_len(colours, length(groups))
  titles <- list(NULL)
  if (length(scene$panels) > 1) {
    old <- graphics::par(mfrow = rev(grDevices::n2mfrow(length(scene$panels))))
    on.exit(graphics::par(old))
    titles <- paste(scene$group_label, "=", names(scene$panels))
  }
  shared <- c(list(scene = scene, colours = colours, style = style), options[graphical & !of_marks])
  Map(draw_panel, scene$panels, titles, MoreArgs = shared)
  if (length(legend_text(scene))) {
    graphics::legend(
      emptiest_corner(scene),
      legend = legend_text(scene), col = colours, pch = c(style[["pch"]], 16)[1],
      title = scene$group_label, bty = "n"
    )
  }
  invisible(data)
}

plot.stable_sequence <- plot.partreg

mapping <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))

ggplot_layers <- function(points, scene) {
  layer <- function(geom, mark, ...) {
    rows <- points[points$mark %in% mark, ]
    if (nrow(rows)) geom(data = rows, ...)
  }
  if (scene$kind == "map") {
    return(list(
      # A cell may come in several pieces, between which no seam should show.
      layer(ggplot2::geom_polygon, "tile", mapping(fill = "value", colour = "value")),
      ggplot2::scale_fill_viridis_c(name = scene$value_label, aesthetics = c("colour", "fill"))
    ))
  }
  coloured <- mapping(colour = "group")
  guide <- if (length(legend_text(scene))) "legend" else "none"
  dots <- sum(points$mark == "dot") / nlevels(points$group)
  list(
    layer(ggplot2::geom_blank, "blank"),
    layer(ggplot2::geom_polygon, "area", mapping(fill = "group"), alpha = 0.16),
    layer(ggplot2::geom_path, c("bar", "link"), coloured, alpha = 0.55),
    layer(ggplot2::geom_path, "guide", colour = "grey35", linetype = "dotted"),
    layer(ggplot2::geom_path, "line", coloured),
    layer(ggplot2::geom_path, "dashed", coloured, linetype = "dashed"),
    layer(ggplot2::geom_point, "dot", coloured, size = 2 * dot_size(dots)),
    ggplot2::scale_colour_manual(
      name = scene$group_label, values = group_colours(nlevels(points$group)), guide = guide,
      labels = if (guide == "legend") legend_text(scene) else ggplot2::waiver(),
      aesthetics = c("colour", "fill")
    )
  )
}

ggplot_scale <- function(scale, view) {
  transform <- switch(view$scale,
    linear = "identity",
    log = "log10",
    asinh = scales::transform_pseudo_log(view$width / 2)
  )
  if (length(view$ticks)) scale(breaks = view$ticks, minor_breaks = NULL, transform = transform)
}

autoplot.partreg <- function(object, kind = NULL, ...) {
  scene <- scene_of(plot_data(object, kind = kind, ...))
  points <- scene$points
  ticks <- scene$panels[[1]]$y_ticks
  several <- length(scene$panels) > 1
  by_row <- scene$kind %in% c("tree", "forest")
  if (several && by_row) {
    # Each group has its own rules, and ggplot2 has one scale for all panels: move their rows apart.
    step <- max(points$y) + 2
    points$y <- points$y + step * as.integer(points$group)
    ticks <- unlist(unname(Map(
      function(panel, number) panel$y_ticks + step * number, scene$panels, seq_along(scene$panels)
    )))
  }
  font <- if (scene$kind == "tree") ggplot2::element_text(family = "mono")
  ggplot2::ggplot(points, mapping(x = "x", y = "y", group = "piece")) + list(
    if (identical(scene$zero_axis, "y")) ggplot2::geom_hline(yintercept = 0, colour = "grey45"),
    if (identical(scene$zero_axis, "x")) ggplot2::geom_vline(xintercept = 0, colour = "grey45"),
    ggplot_layers(points, scene),
    ggplot2::labs(x = scene$across$label, y = scene$up$label),
    ggplot2::coord_cartesian(scene$across$limits, scene$up$limits, default = TRUE),
    if (several && by_row) ggplot2::facet_wrap("group", ncol = 1, scales = "free_y"),
    if (several && !by_row) ggplot2::facet_wrap("group"),
    if (scene$kind == "size") ggplot2::scale_x_log10(),
    ggplot_scale(ggplot2::scale_x_continuous, scene$across),
    ggplot_scale(ggplot2::scale_y_continuous, scene$up),
    if (length(ticks)) ggplot2::scale_y_continuous(breaks = ticks, minor_breaks = NULL),
    if (!is.null(font)) ggplot2::theme(axis.text.y = font)
  )
}

autoplot.stable_sequence <- autoplot.partreg
