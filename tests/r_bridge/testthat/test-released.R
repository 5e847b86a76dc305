released <- readRDS(test_path("fixtures", "version-0.2.0.rds"))
corrected <- c("singletons", "by_absorb", "labelled", "difftime")
# Some of their cells are small and skewed, which intervals have since come to allow for.
widened <- c("cubic", "tree_oblique")

# The text of a cell's rule may be printed with other digits, so it is not compared.
expect_as_released <- function(name, fit = released$fits[[name]]) {
  given <- released$answers[[name]]
  same <- function(found, expected) expect_equal(found, expected, tolerance = 1e-7, label = name)
  same(unname(coef(fit)), unname(given$coefficients))
  limits <- unname(confint(fit))
  if (name %in% widened) {
    same(rowMeans(limits), unname(rowMeans(given$limits)))
    limits <- cbind(pmax(limits[, 1], given$limits[, 1]), pmin(limits[, 2], given$limits[, 2]))
  }
  same(limits, unname(given$limits))
  same(nobs(fit), given$nobs)
  same(cells(fit)[c("cell", "n", "estimate", "se")], given$cells[c("cell", "n", "estimate", "se")])
  same(predict(fit, released$new), given$predicted)
  same(predict(fit, type = "cell"), given$cell)
  same(residuals(fit), given$residuals)
}

test_that("the fits that version 0.2.0 saved give the answers that they gave", {
  for (name in setdiff(names(released$fits), corrected)) expect_as_released(name)
})

test_that("a tree of that version took no notice of a factor's order", {
  fit <- readRDS(test_path("fixtures", "version-0.2.0.rds"))$fits$tree_whole
  fit$source$token <- "elsewhere"
  fit$source$frame$g <- ordered(fit$source$frame$g)
  expect_as_released("tree_whole", fit)
})

test_that("such a fit still names its rule and the theorem that covers it", {
  fit <- released$fits$default_two
  expect_identical(summary(fit)$facts[["Partition"]], "gessaman()")
  expect_no_match(conditions(fit)$report, "No theorem")
})

test_that("a sequence that version 0.2.0 saved resumes", {
  resumed <- cells(update(released$stream, released$rows$z, released$rows$y))
  expect_equal(resumed[c("n", "estimate")], released$resumed[c("n", "estimate")])
})

test_that("a fit that a fault had changed opens with corrected numbers, and says so once", {
  rows <- released$rows
  open <- function(name) {
    fit <- released$fits[[name]]
    expect_warning(coef(fit), "shows the corrected ones", class = "partreg_warning")
    fit
  }
  fit <- open("labelled")
  peer <- partreg(y ~ x, rows[!is.na(haven::zap_missing(rows$coded)), ], equal_count(4))
  expect_equal(coef(fit), coef(peer))
  expect_equal(residuals(fit), residuals(peer))
  expect_identical(nrow(model.frame(fit)), nobs(peer))
  expect_equal(coef(unserialize(serialize(fit, NULL))), coef(peer))

  fit <- open("singletons")
  expect_identical(nobs(fit), 400L)
  expect_identical(nrow(cells(fit)), nrow(released$answers$singletons$cells))
  fit <- open("by_absorb")
  expect_identical(predict(fit, type = "cell"), released$answers$by_absorb$cell)

  fit <- open("difftime")
  expect_equal(coef(fit)[["wait"]], released$answers$difftime$coefficients[["wait"]] / 24)
  expect_equal(predict(fit, released$new), released$answers$difftime$predicted)
})

test_that("what version 0.3.0 saved opens whole, and gives the answers that it gave", {
  saved <- readRDS(test_path("fixtures", "version-0.3.0.rds"))
  for (kind in names(saved$asked)) {
    for (question in saved$asked[[kind]]) {
      for (name in names(question$values)) {
        given <- question$values[[name]]
        found <- eval(question$code, c(list(fit = saved[[kind]][[name]]), saved[c("new", "rows")]))
        # A table may have gained columns.
        if (is.data.frame(given)) found <- found[names(given)]
        # That version's importances took noise for signal, and are measured anew.
        if (identical(question$code, quote(importance(fit)))) {
          found <- names(found)
          given <- names(given)
        }
        label <- paste(deparse1(question$code), "of", name)
        expect_equal(found, given, tolerance = 1e-7, label = label)
      }
    }
  }
  withr::local_pdf(NULL)
  for (fit in c(saved$fits, saved$forests)) {
    expect_output(print(summary(fit)), "Call:")
    expect_gt(nrow(plot(fit)), 0)
  }
})
