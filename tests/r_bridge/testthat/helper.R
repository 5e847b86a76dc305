library(partreg)

# test_r_package.py writes the data, and Python's own results on it, to this folder.
shared <- Sys.getenv("PARTREG_TEST_FILES")
people <- read.csv(file.path(shared, "people.csv"))
inside_python <- is.loaded(".Python")

from_pytest <- function(name) scan(file.path(shared, paste0(name, ".txt")), quiet = TRUE)

expect_python <- function(values, name) {
  expect_equal(as.double(as.matrix(values)), from_pytest(name), tolerance = 1e-12, label = name)
}

expect_refusal <- function(code, text) {
  expect_error(code, text, fixed = TRUE, class = "partreg_error")
}

# lm() on dummies for three intervals is the same model as partreg() with `thirds`.
thirds <- edges(c(0.3, 0.7))
third <- function(x) cut(x, c(-Inf, 0.3, 0.7, Inf))

with_gaps <- function(data) {
  data$x[c(3, 40)] <- NA
  data$age[7] <- NA
  data$g[11] <- NA
  data
}

# The token is that of a fit which this process does not hold, as after readRDS() in another.
reopened <- function(fit) {
  copy <- unserialize(serialize(fit, NULL))
  copy$source$token <- "elsewhere"
  copy
}

through_file <- function(fit) {
  file <- withr::local_tempfile()
  write_partreg(fit, file)
  read_partreg(file)
}
