fit <- partreg(y ~ x, with_gaps(people), thirds, controls = ~ age + g)
peer <- lm(y ~ third(x) + age + g, with_gaps(people))

test_that("print and summary show the call, the rule and the tables", {
  expect_output(print(fit), "partreg(formula = y ~ x", fixed = TRUE)
  text <- capture_output(print(summary(fit, level = 0.9)))
  for (part in c("edges(edges = c(0.3, 0.7))", "0.3 < x <= 0.7", "95 %", "Pr(>|t|)")) {
    expect_match(text, part, fixed = TRUE)
  }
  expect_match(text, "Dropped \\(missing\\): +4")
  expect_output(print(partreg(y ~ x, people, equal_count(100))), "... 80 more", fixed = TRUE)
  expect_identical(format(tree(4, honest = FALSE)), "tree(leaves = 4, honest = FALSE)")
  expect_equal(formula(fit), y ~ x, ignore_attr = TRUE)
})

test_that("broom's verbs have the shapes that they have for lm()", {
  tidied <- broom::tidy(fit, conf.int = TRUE, conf.level = 0.8)
  expect_named(tidied, names(broom::tidy(peer, conf.int = TRUE)))
  expect_equal(tidied$conf.low, unname(confint(fit, level = 0.8)[, 1]))
  shared <- c("r.squared", "adj.r.squared", "df", "df.residual", "nobs")
  expect_equal(broom::glance(fit)[shared], broom::glance(peer)[shared], ignore_attr = TRUE)
  added <- c(".fitted", ".resid")
  expect_equal(broom::augment(fit)[added], broom::augment(peer)[added], ignore_attr = TRUE)
  everyone <- broom::augment(fit, with_gaps(people))
  expect_identical(which(is.na(everyone$.fitted)), c(3L, 7L, 11L, 40L))
  padded <- broom::augment(update(fit, na.action = na.exclude))
  expect_identical(padded$.fitted, broom::augment(fit)$.fitted)
  new <- broom::augment(fit, newdata = people[1:4, ], se_fit = TRUE, interval = "confidence")
  expect_named(new, c(names(people), ".fitted", ".lower", ".upper", ".se.fit", ".resid", ".cell"))
})

test_that("modelsummary puts a fit beside an lm(), with the fit's own intervals", {
  table <- modelsummary::modelsummary(
    list(cells = fit, peer = peer),
    output = "data.frame", statistic = "conf.int", fmt = 6
  )
  rows <- table[table$term == "gb", ]
  expect_identical(rows$cells[1], rows$peer[1])
  limits <- confint(fit, "gb")
  expect_identical(rows$cells[2], sprintf("[%.6f, %.6f]", limits[1], limits[2]))
  expect_identical(table$cells[table$term == "R2"], table$peer[table$term == "R2"])
})

test_that("partreg is a method for geom_smooth()", {
  smooth <- ggplot2::geom_smooth(method = partreg, formula = y ~ x)
  drawn <- ggplot2::layer_data(ggplot2::ggplot(people, ggplot2::aes(x, y)) + smooth)
  expected <- predict(partreg(y ~ x, people), drawn, interval = "confidence")
  expect_equal(as.matrix(drawn[c("y", "ymin", "ymax")]), expected, ignore_attr = TRUE)
})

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
    expect_s3_class(ggplot2::ggplotGrob(do.call(ggplot2::autoplot, case)), "gtable")
  }
  plot(line, ylim = c(-9, 9), yaxs = "i", band = FALSE)
  expect_equal(par("usr")[3:4], c(-9, 9))
  picture <- ggplot2::autoplot(line)
  dots <- ggplot2::layer_data(picture, length(picture$layers))
  expect_equal(dots[c("x", "y")], cells(line)[c("x_mean", "estimate")], ignore_attr = TRUE)
  band <- conf_band(line)
  expect_equal(range(ggplot2::layer_data(picture, 1)$y), range(band$lower, band$upper))
})

test_that("both systems draw the view that Python chose", {
  withr::local_pdf(NULL)
  tailed <- transform(people, x = exp(2 * qnorm(rank(x) / (length(x) + 1))))
  for (shift in 0:1) {
    fit <- partreg(y ~ x, transform(tailed, x = x - shift), equal_count(20))
    view <- attr(plot(fit, xaxs = "i", yaxs = "i"), "labels")
    expect_equal(view$x_scale, c("log", "asinh")[shift + 1])
    limits <- unlist(view$x_limits)
    at <- if (shift) asinh(limits / view$x_width) else log10(limits)
    expect_equal(par("usr"), c(at, unlist(view$y_limits)))
    panel <- ggplot2::ggplot_build(ggplot2::autoplot(fit))$layout$panel_params[[1]]
    expect_equal(panel$x.range, grDevices::extendrange(at))
  }
  dated <- partreg(y ~ day, transform(people, day = as.Date("2020-01-01") + age), equal_count(3))
  drawn <- plot(dated, xaxs = "i")
  expect_equal(par("usr")[1:2], as.double(range(drawn$x)), tolerance = 1e-3)
})

test_that("a summary shows the slopes", {
  report <- summary(partreg(y ~ x, people, equal_count(1), degree = 1))
  expect_equal(unname(report$slopes[, "Estimate"]), unname(coef(lm(y ~ x, people))[2]))
  expect_output(print(report), "Slopes:")
  expect_equal(nrow(report$controls), 0)
})
