# Drawing a scene with ggplot2.

mapping <- function(columns) do.call(ggplot2::aes, lapply(columns, as.name))

# Points in one unit of ggplot2's size and linewidth.
size_unit <- 0.75 * 72.27 / 25.4

# ggplot2 widens its scales to all that a stat returns. So a stat returns its positions cut to the
# limits, and gives back what it cut once the scales are set.
cut_to <- function(data, limits) {
  for (name in intersect(c("x", "xend", "y", "yend", "ymin", "ymax"), names(data))) {
    ends <- range(limits[[substr(name, 1, 1)]])
    kept <- pmin(pmax(data[[name]], ends[1], na.rm = TRUE), ends[2], na.rm = TRUE)
    data[[paste0("cut_", name)]] <- as.double(data[[name]] - kept)
    data[[name]] <- kept
  }
  data
}

uncut <- function(data, params) {
  for (cut in grep("^cut_", names(data), value = TRUE)) {
    name <- sub("cut_", "", cut)
    data[[name]] <- data[[name]] + data[[cut]]
    data[[cut]] <- NULL
  }
  data
}

stat_in_view <- function(view) {
  compute <- function(data, scales) {
    transformed <- function(name) suppressWarnings(scales[[name]]$transform(view[[name]]))
    cut_to(data, list(x = transformed("x"), y = transformed("y")))
  }
  ggplot2::ggproto("StatInView", ggplot2::Stat, compute_panel = compute, finish_layer = uncut)
}

# Return a geom that draws in a margin of `room` points, with x as a share of that margin.
in_margin <- function(geom, side, room) {
  is_left <- side == "left"
  margin <- grid::viewport(
    x = 1 - is_left, width = grid::unit(room, "pt"), just = c(is_left, 0.5), clip = "off"
  )
  draw <- function(self, ...) {
    lapply(ggplot2::ggproto_parent(geom, self)$draw_layer(...), grid::grobTree, vp = margin)
  }
  ggplot2::ggproto(NULL, geom, draw_layer = draw)
}

# An axis with no visible labels makes room in a margin, whatever the theme.
margin_guide <- function(room) {
  text <- ggplot2::element_text(colour = NA, size = 1, margin = ggplot2::margin(r = room))
  ggplot2::guide_axis(theme = ggplot2::theme(
    axis.text.y.left = text, axis.text.y.right = text, axis.ticks.y = ggplot2::element_blank(),
    axis.line.y.right = ggplot2::element_blank()
  ))
}

# Return points with their group, also under the name that it has in the user's data.
with_group <- function(points, group, scene) {
  points$group <- factor(rep(scene$groups[group], nrow(points)), unique(scene$groups))
  if (!is.null(scene$by)) points[[scene$column]] <- points$group
  points
}

mark_layer <- function(mark, panel, number, scene) {
  points <- with_group(placed(mark, panel, on_axis), max(mark$series, number), scene)
  columns <- stats::setNames(nm = names(mark$points))
  renamed <- c(piece = "group", value = "fill")
  if (mark$shape %in% c("hline", "vline")) renamed <- c(x = "xintercept", y = "yintercept")
  names(columns) <- ifelse(columns %in% names(renamed), renamed[columns], columns)
  size <- mark$size / size_unit
  style <- switch(mark$shape,
    point = list(shape = pch_of[[mark$symbol]], size = size, stroke = 0.4),
    text = list(size = 0.75 * size, hjust = 0),
    ribbon = list(linetype = 0, orientation = "x"),
    polygon = list(linewidth = 0.35),
    list(linewidth = size, linetype = mark$dash)
  )
  mapped <- mapping(columns)
  is_filled <- mark$shape %in% c("point", "ribbon")
  if (mark$shape == "polygon") {
    # A polygon's own outline hides the seams between the pieces of a cell.
    mapped$colour <- quote(ggplot2::after_scale(fill))
  } else if (scene$overlaid && is.null(mark$color)) {
    mapped$colour <- quote(group)
    if (is_filled) mapped$fill <- quote(ggplot2::after_scale(colour))
  } else {
    style[c("colour", if (is_filled) "fill")] <- c(mark$color, scene$colours)[1]
  }
  # The marks of one series have their legend through alpha, which leaves colour to the user.
  if (!scene$overlaid && !is.null(mark$label)) {
    points$entry <- rep(mark$label, nrow(points))
    mapped$alpha <- quote(entry)
  } else {
    style$alpha <- mark$alpha
  }
  geom <- getExportedValue("ggplot2", sub("(.)", "Geom\\U\\1", mark$shape, perl = TRUE))
  if (!is.null(mark$side)) {
    room <- panel$margins[[mark$side]]
    across <- intersect(c("x", "xend"), names(points))
    points[across] <- lapply(points[across], function(x) I(x / room))
    geom <- in_margin(geom, mark$side, room)
  }
  may_run_off <- is.null(mark$side) && mark$shape %in% c("path", "segment", "ribbon")
  ggplot2::layer(
    geom, if (may_run_off) stat_in_view(view_of(panel)) else "identity", points, mapped, "identity",
    c(style, na.rm = TRUE),
    inherit.aes = FALSE, show.legend = if (is.null(mark$label) && is.null(panel$fill)) FALSE else NA
  )
}

view_of <- function(panel) list2DF(lapply(panel[c("x", "y")], function(a) on_axis(a$limits, a)))

ggplot_scale <- function(scale, axis) {
  transform <- switch(axis$scale$name,
    linear = if (axis$rows) "reverse" else "identity",
    log = "log10",
    asinh = scales::transform_pseudo_log(axis$scale$width / 2)
  )
  if (!is.null(axis$ticks)) {
    scale(breaks = axis$ticks, labels = axis$names, minor_breaks = NULL, transform = transform)
  } else if (axis$rows || is.null(axis$epoch) && max(abs(axis$limits)) >= 1e5) {
    scale(labels = in_full, transform = transform)
  }
}

# Numbers in full, where R would write 2e+05.
in_full <- function(values) format(values, big.mark = ",", scientific = 6, trim = TRUE)

# ggplot2 has one set of names for all panels, so panels of named rows are moved apart.
rows_apart <- function(panels) {
  step <- ceiling(max(vapply(panels, function(panel) panel$y$limits[2], 0))) + 3
  Map(function(panel, shift) {
    panel$y$limits <- panel$y$limits + shift
    if (panel$y$named) panel$y$ticks <- panel$y$ticks + shift
    panel$marks <- lapply(panel$marks, function(mark) {
      up <- startsWith(names(mark$points), "y")
      mark$points[up] <- mark$points[up] + shift
      mark
    })
    panel
  }, panels, step * (seq_along(panels) - 1))
}

ggplot_legend <- function(keys, scene) {
  labels <- vapply(keys, `[[`, "", "label")
  # Long entries would squeeze the panel from the side.
  guide <- ggplot2::guide_legend(position = "bottom", direction = "vertical")
  if (max(nchar(labels), 0) < 20) guide <- "legend"
  if (scene$overlaid) {
    labels <- labels[order(vapply(keys, `[[`, 0L, "series"))]
    list(ggplot2::labs(colour = scene$by), ggplot2::scale_colour_manual(
      values = scene$colours, limits = scene$groups, labels = labels, guide = guide
    ))
  } else if (length(keys)) {
    alphas <- stats::setNames(vapply(keys, `[[`, 0, "alpha"), labels)
    ggplot2::scale_alpha_manual(name = NULL, values = alphas, limits = labels, guide = guide)
  }
}

as_ggplot <- function(scene) {
  panels <- scene$panels
  has_rows <- panels[[1]]$y$rows
  if (has_rows) panels <- rows_apart(panels)
  first <- panels[[1]]
  for (part in if (has_rows) c("ticks", "names")) {
    first$y[part] <- list(unlist(lapply(panels, function(panel) panel$y[[part]])))
  }
  scene$overlaid <- !is.null(scene$by) && is.null(first$title)
  taken <- c("x", "xend", "y", "yend", "ymin", "ymax", "piece", "value", "label", "entry")
  scene$column <- if (isTRUE(!scene$by %in% taken)) scene$by else "group"
  layers <- unlist(recursive = FALSE, Map(function(panel, number) {
    lapply(panel$marks, mark_layer, panel, number, scene)
  }, panels, seq_along(panels)))
  marks <- unlist(lapply(panels, `[[`, "marks"), recursive = FALSE)
  are_dots <- vapply(marks, function(m) m$shape == "point" && is.null(c(m$color, m$side)), NA)
  dots <- lapply(layers[are_dots], function(layer) layer$data[names(layer$data) != "entry"])
  views <- do.call(rbind, lapply(seq_along(scene$groups), function(group) {
    with_group(view_of(panels[[min(group, length(panels))]]), group, scene)
  }))
  both <- mapping(c(x = "x", y = "y"))
  room <- first$margins
  ggplot2::ggplot(if (length(dots)) do.call(rbind, dots) else views[0, ], both) + list(
    ggplot2::geom_blank(both, views, inherit.aes = FALSE), layers,
    ggplot_legend(Filter(function(mark) !is.null(mark$label), marks), scene),
    ggplot2::labs(x = first$x$label, y = if (nzchar(first$y$label)) first$y$label),
    ggplot_scale(ggplot2::scale_x_continuous, first$x),
    ggplot_scale(ggplot2::scale_y_continuous, first$y),
    ggplot2::guides(x = ggplot2::guide_axis(
      angle = if (first$x$turned) 90 else ggplot2::waiver(), check.overlap = !first$x$named
    )),
    if (!is.null(room$left)) ggplot2::guides(y = margin_guide(room$left)),
    if (!is.null(room$right)) ggplot2::guides(y.sec = margin_guide(room$right)),
    if (!is.null(first$fill)) {
      list(
        ggplot2::scale_fill_viridis_c(na.value = "grey85", labels = in_full),
        ggplot2::labs(fill = first$fill$label),
        ggplot2::coord_cartesian(expand = FALSE, default = TRUE)
      )
    },
    if (!is.null(first$title)) {
      titles <- vapply(panels, `[[`, "", "title")
      ggplot2::facet_wrap(
        ggplot2::vars(!!as.name(scene$column)),
        ncol = scene$grid[2], scales = if (has_rows) "free_y" else "fixed",
        labeller = ggplot2::as_labeller(function(group) titles[match(group, scene$groups)])
      )
    }
  )
}
