# Finding Python, and calling it.

session <- new.env()
session$unswept <- 0

fail <- function(template, ...) {
  stop(errorCondition(sprintf(template, ...), class = "partreg_error"))
}

warn <- function(text) warning(warningCondition(text, class = "partreg_warning"))

# Run code that reads the same rows several times, and give each of its warnings once.
warning_once <- function(code) {
  given <- character()
  withCallingHandlers(code, partreg_warning = function(condition) {
    if (condition$message %in% given) invokeRestart("muffleWarning")
    given <<- c(given, condition$message)
  })
}

or_null <- function(code) tryCatch(code, error = function(condition) NULL)

require_class <- function(x, class, wanted) {
  if (!inherits(x, class)) fail("expected %s, not %s", wanted, class(x)[1])
  x
}

# r_bridge.attach() calls this with a function that reaches the Python around R.
connect <- function(serve) {
  session$serve <- serve
  invisible()
}

choose_python <- function() {
  python <- Sys.getenv("RETICULATE_PYTHON")
  recorded <- system.file("interpreter", package = "partreg")
  if (!nzchar(python)) {
    python <- if (nzchar(recorded)) readLines(recorded, encoding = "UTF-8") else "python3"
  }
  found <- if (file.exists(python)) python else unname(Sys.which(python))
  if (!nzchar(found)) {
    fail(paste(
      "Python was not found at %s. Install Python 3.11 or later, then run in a shell:",
      "  python -m pip install partreg", "  python -m r_bridge install",
      "and unset RETICULATE_PYTHON if it names another Python.",
      sep = "\n"
    ), python)
  }
  reticulate::use_python(found, required = TRUE)
}

start_python <- function() {
  # rpy2 registers this routine. A second Python started inside it would hang at exit.
  if (is.loaded(".Python")) {
    fail("R is running inside Python. Call r_bridge.attach() there first")
  }
  if (!requireNamespace("reticulate", quietly = TRUE)) {
    fail("partreg reaches Python through reticulate. Run install.packages(\"reticulate\")")
  }
  if (!reticulate::py_available()) choose_python()
  python <- reticulate::py_config()$python
  server <- tryCatch(reticulate::import("r_bridge.server"), error = function(condition) {
    fail(
      "%s cannot import partreg (%s). Run in a shell:\n  %s -m pip install partreg\n%s", python,
      sub("\n.*", "", conditionMessage(condition)), shQuote(python),
      "or restart R with RETICULATE_PYTHON set to a Python that has it."
    )
  })
  if (server$version != getNamespaceVersion("partreg")) {
    fail(
      "partreg is at version %s in Python and %s in R. Run in a shell:\n  %s -m r_bridge install",
      server$version, getNamespaceVersion("partreg"), shQuote(python)
    )
  }
  session$server <- server
  # reticulate does not export this, so shared() can do without it.
  session$lend <- get0("r_convert_dataframe", asNamespace("reticulate"))
  connect(server$serve)
}

ensure_python <- function() if (is.null(session$serve)) start_python()

# Where partreg's messages give advice in Python, this is the same advice in R.
r_phrases <- c(
  "or write C(" = "or write factor(",
  "controls='C(name)'" = "controls = ~ factor(name)",
  "get_prediction() or" = "predict(interval = \"confidence\") or",
  "conf_int(obs=True)" = "predict(interval = \"prediction\")",
  "Forest(honest=True)" = "forest(honest = TRUE)",
  "Forest does not" = "forest() does not",
  "partition=Tree()" = "partition = tree()",
  "Use Tree" = "Use tree()",
  "use Tree" = "use tree()",
  "or Tree" = "or tree()",
  "honest=False" = "honest = FALSE",
  "keep_data=True" = "keep_data = TRUE",
  "trusted=True" = "trusted = TRUE",
  "True or False" = "TRUE or FALSE",
  "lambda y: " = "function(y) "
)

in_r_terms <- function(text) {
  for (phrase in names(r_phrases)) text <- gsub(phrase, r_phrases[[phrase]], text, fixed = TRUE)
  text
}

# Python has caught Ctrl-C. As an error, it would not stop a loop that calls try().
interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  invokeRestart("abort")
}

# Call a function of one of r_bridge's modules with a list of named arguments.
python <- function(module, name, arguments) {
  force(arguments)
  ensure_python()
  request <- encode(list(module = module, "function" = name, arguments = arguments))
  reply <- lapply(session$serve(request), decode)
  for (text in unique(reply[[3]])) warn(in_r_terms(text))
  if (isTRUE(reply[[2]])) interrupt()
  if (!is.null(reply[[2]])) fail("%s", in_r_terms(reply[[2]]))
  reply[[1]]
}
