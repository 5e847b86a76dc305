# Drawing a scene with base graphics.

# Base graphics have no asinh scale, so such an axis holds transformed values.
position <- function(values, axis) {
  if (axis$scale$name == "asinh") asinh(values / axis$scale$width) else on_axis(values, axis)
}

# Return x and y with NA between pieces, where base graphics lift the pen.
joined <- function(x, y, piece) {
  rows <- unlist(lapply(split(seq_along(x), piece), c, NA), use.names = FALSE)
  list(x = x[rows], y = y[rows])
}

# Return a mark's graphical parameters. The user's `style` replaces those of a series' own marks.
pen_of <- function(mark, colours, style) {
  pen <- list(col = c(mark$color, colours[mark$series])[1], lty = mark$dash, lwd = mark$size / 0.75)
  if (mark$shape == "point") {
    pen[c("pch", "cex", "lwd")] <- list(pch_of[[mark$symbol]], mark$size / 6, 1)
  }
  if (is.null(mark$color)) pen <- utils::modifyList(pen, style)
  pen$col <- grDevices::adjustcolor(pen$col, mark$alpha)
  utils::modifyList(list(bg = pen$col), pen)
}

fill_colours <- function(values, fill) {
  shares <- if (diff(fill$limits) > 0) (values - fill$limits[1]) / diff(fill$limits) else 0 * values
  replace(grDevices::hcl.colors(256)[1 + round(255 * shares)], is.na(values), "grey85")
}

# Return the x at some points to the right of the plot's left edge, 0, or of its right edge, 1.
beside <- function(edge, points) {
  inches <- points / 72 * graphics::par("cex")
  graphics::grconvertX(graphics::grconvertX(edge, "npc", "inches") + inches, "inches")
}

draw_mark <- function(mark, pen, panel) {
  at <- lapply(placed(mark, panel, position), unclass)
  if (!is.null(mark$side)) {
    start <- if (mark$side == "left") -panel$margins$left else 0
    across <- startsWith(names(at), "x")
    at[across] <- lapply(at[across], function(x) beside(mark$side == "right", start + x))
    pen$xpd <- NA
  }
  with_pen <- function(draw, ...) do.call(draw, c(list(...), pen))
  switch(mark$shape,
    point = with_pen(graphics::points, at$x, at$y),
    path = with_pen(graphics::lines, joined(at$x, at$y, at$piece)),
    segment = with_pen(graphics::segments, at$x, at$y, at$xend, at$yend, lend = "butt"),
    hline = with_pen(graphics::abline, h = at$y),
    vline = with_pen(graphics::abline, v = at$x),
    text = graphics::text(
      at$x, at$y, at$label,
      adj = 0, cex = mark$size / 12, col = pen$col, xpd = NA
    ),
    ribbon = graphics::polygon(
      joined(c(at$x, rev(at$x)), c(at$ymin, rev(at$ymax)), c(at$piece, rev(at$piece))),
      col = pen$col, border = NA
    ),
    polygon = {
      # A cell may come in several pieces, between which no seam should show.
      colours <- fill_colours(at$value[!duplicated(at$piece)], panel$fill)
      graphics::polygon(joined(at$x, at$y, at$piece), col = colours, border = colours)
    }
  )
}

draw_colour_bar <- function(fill) {
  ends <- fill$limits + c(-0.5, 0.5) * (diff(fill$limits) == 0)
  height <- function(values) graphics::grconvertY((values - ends[1]) / diff(ends), "npc")
  steps <- seq(ends[1], ends[2], length.out = 257)
  shade <- fill_colours(steps[-1], fill)
  x <- beside(1, c(8, 18, 60))
  y <- height(steps)
  graphics::rect(x[1], y[-257], x[2], y[-1], col = shade, border = shade, xpd = NA)
  ticks <- grDevices::axisTicks(ends, FALSE)
  graphics::axis(4, height(ticks), ticks, pos = x[2], lwd = 0, lwd.ticks = 1)
  graphics::text(x[3], height(mean(ends)), fill$label, srt = 90, xpd = NA)
}

# Draw the legend beside the plot, or else where it hides the fewest points.
draw_legend <- function(panel, pens, title, outside) {
  entries <- Map(function(mark, pen) {
    if (mark$shape == "ribbon") pen[c("pch", "cex")] <- list(15, 2)
    pen[[if (mark$shape %in% c("point", "ribbon")) "lty" else "pch"]] <- NA
    if (!is.null(mark$label)) c(pen, legend = mark$label, cex = 1)
  }, panel$marks, pens)
  each <- function(name) unlist(lapply(entries, `[[`, name))
  draw <- function(...) {
    graphics::legend(
      ...,
      legend = each("legend"), col = each("col"), pt.bg = each("bg"), pch = each("pch"),
      pt.cex = each("cex"), lty = each("lty"), lwd = each("lwd"), title = title, bty = "n",
      cex = 0.75, inset = 0.02, xpd = NA, ncol = 1 + length(each("legend")) %/% 25
    )$rect
  }
  if (outside) {
    return(draw(beside(1, sum(panel$margins$right)), graphics::grconvertY(1, "npc")))
  }
  inside <- Filter(function(mark) is.null(mark$side) && ncol(mark$points) > 1, panel$marks)
  at <- do.call(rbind, lapply(lapply(inside, placed, panel, position), function(points) {
    cbind(points$x, unlist(points[startsWith(names(points), "y")]))
  }))
  logged <- unlist(graphics::par("xlog", "ylog"))
  at[, logged] <- log10(at[, logged])
  hidden <- function(place) {
    box <- draw(place, plot = FALSE)
    right <- (at[, 1] - box$left) / box$w
    down <- (box$top - at[, 2]) / box$h
    sum(right > 0 & right < 1 & down > 0 & down < 1)
  }
  corners <- c("topright", "topleft", "bottomleft", "bottomright")
  draw(corners[which.min(vapply(corners, hidden, 0))])
}

# Restore some parameters, but leave the data where they were drawn, for the user to add to.
restore_par <- function(old) {
  drawn <- graphics::par("plt", "usr")
  graphics::par(old)
  first <- c(1, 1, 3, 3)
  slopes <- (drawn$usr[first + 1] - drawn$usr[first]) / (drawn$plt[first + 1] - drawn$plt[first])
  graphics::par(usr = drawn$usr + slopes * (graphics::par("plt") - drawn$plt))
}

# Return the inches that a panel's texts need below it, to its left, above it and to its right.
room_for <- function(panel, legend, has_bar) {
  widest <- function(texts) max(0, graphics::strwidth(as.character(texts), "inches", cex = 0.75))
  line <- graphics::par("csi")
  names <- function(axis) widest(axis$names) + line * (1.5 + 1.5 * nzchar(axis$label))
  points <- c(sum(panel$margins$left), sum(panel$margins$right, 75 * has_bar))
  c(0, points[1], 0, points[2]) / 72 * graphics::par("cex") + c(
    panel$x$turned * names(panel$x), panel$y$named * names(panel$y), 0,
    if (length(legend)) (widest(legend) + 3 * line) * (1 + length(legend) %/% 25) else 0
  )
}

# Return the arguments of plot() for the axis "x" or "y". The user's limits are on its scale too.
axis_arguments <- function(name, axis, given) {
  limits <- position(if (axis$rows) rev(axis$limits) else axis$limits, axis)
  if (!is.null(given)) limits <- if (is.null(axis$epoch)) position(given, axis) else given
  own <- list(limits, limits, if (axis$tight) "i" else "r", if (is.null(axis$ticks)) "s" else "n")
  stats::setNames(own, paste0(name, c("", "lim", "axs", "axt")))
}

draw_ticks <- function(side, axis) {
  if (axis$rows && axis$named) graphics::abline(h = axis$ticks, col = "grey92")
  named <- list(las = 1 + axis$turned, cex.axis = 0.75, gap.axis = -1)
  named$tick <- any(nzchar(axis$names))
  ticks <- list(side, position(axis$ticks, axis), axis$names)
  if (length(axis$ticks)) do.call(graphics::axis, c(ticks, if (axis$named) named))
}

draw_panel <- function(panel, scene, style, frame, has_bar) {
  labels <- unlist(lapply(panel$marks, `[[`, "label"))
  outside <- length(labels) > 6
  room <- room_for(panel, if (outside) labels, has_bar && is.null(panel$title))
  # On a small device, the texts shrink until the data have room and no names overlap.
  rows <- panel$y$named * diff(panel$y$limits) * 0.65 * graphics::par("csi")
  needed <- c(sum(room[c(2, 4)]), room[1], rows)
  shrink <- min(1, c(0.6 * graphics::par("fin"), graphics::par("pin")[2]) / needed)
  old <- graphics::par("cex", "mar")
  on.exit(restore_par(old))
  graphics::par(cex = old$cex * shrink, mai = pmax(graphics::par("mai"), room * shrink))
  logged <- c(x = panel$x$scale$name, y = panel$y$scale$name) == "log"
  own <- c(
    axis_arguments("x", panel$x, frame[["xlim"]]), axis_arguments("y", panel$y, frame[["ylim"]]),
    xlab = panel$x$label, ylab = panel$y$label, main = panel$title, type = "n", bty = "l",
    log = paste(names(which(logged)), collapse = "")
  )
  own <- utils::modifyList(own, frame[!names(frame) %in% c("xlim", "ylim")])
  # Long names push the label of their axis outwards.
  pushed <- c(xlab = panel$x$turned, ylab = panel$y$named)
  do.call(graphics::plot, replace(own, names(which(pushed)), ""))
  for (side in which(pushed)) {
    do.call(graphics::title, c(own[names(pushed)[side]], line = graphics::par("mar")[side] - 1.3))
  }
  if (!isFALSE(frame$axes)) Map(draw_ticks, 1:2, panel[c("x", "y")])
  colours <- if (is.null(style[["col"]])) scene$colours else style[["col"]]
  colours <- rep_len(colours, length(scene$groups))
  pens <- lapply(panel$marks, pen_of, colours, style[names(style) != "col"])
  Map(draw_mark, panel$marks, pens, list(panel))
  if (has_bar) draw_colour_bar(panel$fill)
  if (length(labels)) draw_legend(panel, pens, if (is.null(panel$title)) scene$by, outside)
}

# `style` has the user's parameters for the marks, and `frame` those for plot().
draw_scene <- function(scene, style, frame) {
  # R would write 200000 as 2e+05.
  digits <- options(scipen = 6)
  on.exit(options(digits))
  is_map <- !is.null(scene$panels[[1]]$fill)
  if (!is.null(scene$panels[[1]]$title)) {
    old <- graphics::par("mfrow", "cex", "mar", "oma", "mgp", "cex.main")
    on.exit(graphics::par(old), add = TRUE)
    graphics::par(mfrow = scene$grid, mar = c(3.6, 3.6, 2, 1), oma = c(0, 0, 0, 4.5 * is_map))
    graphics::par(mgp = c(2.3, 0.8, 0), cex.main = 1)
  }
  # Maps share one colour bar, at the end of the first row.
  has_bar <- is_map & seq_along(scene$panels) == scene$grid[2]
  Map(draw_panel, scene$panels, list(scene), list(style), list(frame), has_bar)
}
