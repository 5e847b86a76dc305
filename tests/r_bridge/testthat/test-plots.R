withr::local_package("ggplot2")

drawn_by <- function(picture, geom) {
  is_wanted <- vapply(picture$layers, function(layer) inherits(layer$geom, geom), NA)
  do.call(rbind, ggplot_build(picture)$data[is_wanted])
}

view <- function(picture) ggplot_build(picture)$layout$panel_params[[1]]

# Return the lines of a PDF of whatever the code draws, in which each text is one string.
pdf_of <- function(code) {
  file <- withr::local_tempfile()
  withr::with_pdf(file, code, compress = FALSE, useKerning = FALSE)
  iconv(readLines(file), "latin1", "UTF-8")
}

test_that("every kind of plot is drawn by both systems", {
  data <- transform(people, day = as.Date("2020-01-01") + age)
  line <- partreg(y ~ x, data, equal_count(5))
  stream <- update(monotone_sequence(9), data$x, data$y)
  cases <- list(
    list(line, polynomial = 2, level = 0.9), list(line, "fan", probs = c(0.1, 0.5, 0.9)),
    list(line, "diagnostics"), list(update(line, . ~ day)), list(update(line, by = g)),
    list(update(line, . ~ x + day, partition = gessaman())), list(partreg(y ~ x + z, data), "size"),
    list(partreg(y ~ x + z + g, data, tree(leaves = 4))), list(update(line, by = g), "forest"),
    list(stream), list(stream, "loss"), list(stream, "curve")
  )
  withr::local_pdf(NULL)
  for (case in cases) {
    expect_identical(do.call(plot, case), do.call(plot_data, case))
    expect_s3_class(ggplotGrob(do.call(autoplot, case)), "gtable")
  }
  plot(line, ylim = c(-9, 9), yaxs = "i", band = FALSE)
  expect_equal(par("usr")[3:4], c(-9, 9))
  picture <- autoplot(line)
  dots <- drawn_by(picture, "GeomPoint")
  expect_equal(dots[c("x", "y")], cells(line)[c("x_mean", "estimate")], ignore_attr = TRUE)
  band <- conf_band(line)
  expect_equal(drawn_by(picture, "GeomRibbon")$ymin, band$lower)
})

test_that("both systems draw the view that Python chose", {
  withr::local_pdf(NULL)
  tailed <- transform(people, x = exp(2 * qnorm(rank(x) / (length(x) + 1))))
  for (shift in 0:1) {
    fit <- partreg(y ~ x, transform(tailed, x = x - shift), equal_count(20))
    chosen <- attr(plot(fit, xaxs = "i", yaxs = "i"), "labels")
    expect_equal(chosen$x_scale, c("log", "asinh")[shift + 1])
    limits <- unlist(chosen$x_limits)
    at <- if (shift) asinh(limits / chosen$x_width) else log10(limits)
    expect_equal(par("usr"), c(at, unlist(chosen$y_limits)))
    expect_equal(view(autoplot(fit))$x.range, extendrange(at))
    expect_equal(view(autoplot(fit))$y.range, extendrange(unlist(chosen$y_limits)))
  }
  dated <- partreg(y ~ day, transform(people, day = as.Date("2020-01-01") + age), equal_count(3))
  drawn <- plot(dated, xaxs = "i")
  expect_equal(par("usr")[1:2], as.double(range(drawn$x)), tolerance = 1e-3)
})

test_that("a huge interval runs off the plot, and added layers widen it", {
  withr::local_pdf(NULL)
  stray <- rbind(people[c("x", "y")], data.frame(x = 2, y = c(-30, 30)))
  rule <- edges(1:5 / 5)
  fit <- partreg(y ~ x, stray, rule)
  plot(fit, band = FALSE)
  expect_lt(max(abs(par("usr")[3:4])), 5)
  picture <- autoplot(fit, band = FALSE)
  layer <- ggplot(stray, aes(x, y)) + geom_partreg(partition = rule, band = FALSE)
  expect_equal(view(picture)$y.range, view(layer)$y.range)
  expect_lt(max(abs(view(picture)$y.range)), 5)
  expect_equal(drawn_by(picture, "GeomSegment")$yend, cells(fit)$ci_upper)
  expect_equal(layer_data(layer)$ymax, cells(fit)$ci_upper)
  expect_equal(view(picture + geom_point(data = stray))$y.range, c(-33, 33))
})

test_that("layers, scales, facets and themes can be added to autoplot()", {
  withr::local_pdf(NULL)
  fit <- partreg(age ~ x, people, equal_count(4), by = g)
  picture <- autoplot(fit, band = FALSE) + geom_rug(aes(x, age), people) + geom_line() +
    facet_wrap(~g) + scale_y_log10() + theme_minimal()
  expect_no_warning(print(picture))
  line <- drawn_by(picture, "GeomLine")
  expect_equal(line$y, log10(cells(fit)$estimate))
  expect_equal(as.integer(line$PANEL), rep(1:3, each = 4))
  expect_equal(as.vector(table(drawn_by(picture, "GeomRug")$PANEL)), as.vector(table(people$g)))
})

test_that("a base plot restores its margins, and what is added lands on the data", {
  withr::local_pdf(NULL)
  before <- par("mar", "cex", "mfrow")
  fit <- partreg(y ~ x + z, people, gessaman(2))
  at <- NULL
  measure <- function() at <<- grconvertX(0.5, to = "inches")
  plot(fit, panel.first = as.call(list(measure)))
  expect_equal(grconvertX(0.5, to = "inches"), at)
  plot(update(fit, by = g))
  expect_equal(par(names(before)), before)
})

test_that("the user's text is drawn as it is", {
  odd <- "_$\\alpha$^2"
  data <- transform(people, g = paste0(odd, g))
  shown <- paste0(sub("\\", "\\\\", odd, fixed = TRUE), "b")
  fits <- list(partreg(y ~ x, data, equal_count(2), by = g), partreg(y ~ g, data))
  for (fit in fits) {
    expect_match(pdf_of(plot(fit)), shown, fixed = TRUE, all = FALSE)
    expect_match(pdf_of(print(autoplot(fit))), shown, fixed = TRUE, all = FALSE)
  }
})
