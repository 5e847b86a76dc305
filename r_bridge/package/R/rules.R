# A rule is the name of partreg's class and its options. Python checks them when it is made.

# `arguments` is the environment of the constructor, so that each option is named only once.
new_rule <- function(name, arguments) {
  options <- copied(sapply(ls(arguments), get, arguments, simplify = FALSE))
  rule <- structure(list(name = name, options = options), class = "partreg_rule")
  format(rule)
  rule
}

as_rule <- function(x) require_class(x, "partreg_rule", "a partition such as equal_count(20)")

equal_count <- function(cells = NULL, breaks = numeric(), within = NULL, weighted = TRUE,
                        reference = NULL) {
  new_rule("EqualCount", environment())
}

k_spacing <- function(k = NULL) new_rule("KSpacing", environment())

k_threshold <- function(k = NULL, weight = NULL) new_rule("KThreshold", environment())

edges <- function(edges, closed = "right") new_rule("Edges", environment())

gessaman <- function(cells = NULL, weight = NULL) new_rule("Gessaman", environment())

cubic <- function(width = NULL, offset = NULL, honest = TRUE) new_rule("Cubic", environment())

dyadic <- function(level = NULL, variation = NULL) new_rule("Dyadic", environment())

voronoi <- function(cells = NULL, standardize = TRUE, effort = NULL) {
  new_rule("Voronoi", environment())
}

tree <- function(leaves = NULL, max_depth = NULL, min_leaf = NULL, oblique = FALSE,
                 honest = TRUE) {
  new_rule("Tree", environment())
}

optimal_tree <- function(leaves = NULL, max_depth = NULL, min_leaf = NULL, oblique = FALSE,
                         honest = TRUE, thresholds = NULL, time_limit = 60, monotone = NULL) {
  new_rule("OptimalTree", environment())
}

forest <- function(trees = 200, features = NULL, min_leaf = NULL, honest = NULL) {
  new_rule("Forest", environment())
}

isotonic <- function(increasing = TRUE, honest = FALSE) new_rule("Isotonic", environment())

level_cells <- function() new_rule("Levels", environment())

# Write Python's "Tree(leaves=4, honest=False)" as "tree(leaves = 4, honest = FALSE)".
rule_in_r <- function(text) {
  name <- tolower(gsub("(?<=.)([A-Z])", "_\\1", sub("\\(.*", "", text), perl = TRUE))
  options <- gsub("=(True|False)\\b", "=\\U\\1", sub("^[^(]*", "", text), perl = TRUE)
  options <- gsub("(\\w)=(\\S)", "\\1 = \\2", gsub("(\\w)=\\(", "\\1=c(", options))
  paste0(sub("^levels$", "level_cells", name), gsub(",)", ")", options, fixed = TRUE))
}

format.partreg_rule <- function(x, ...) {
  no_more_arguments(...)
  rule_in_r(python("fits", "describe_rule", unclass(x)))
}

print.partreg_rule <- function(x, ...) {
  no_more_arguments(...)
  cat(format(x), "\n", sep = "")
  invisible(x)
}
