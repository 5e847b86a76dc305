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

test_that("a summary shows the slopes", {
  report <- summary(partreg(y ~ x, people, equal_count(1), degree = 1))
  expect_equal(unname(report$slopes[, "Estimate"]), unname(coef(lm(y ~ x, people))[2]))
  expect_output(print(report), "Slopes:")
  expect_equal(nrow(report$controls), 0)
})
