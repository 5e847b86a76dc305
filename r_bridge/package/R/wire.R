# Values as messages that both transports carry unchanged. r_bridge/wire.py is the other end, and
# describes the format.

pack <- function(text) {
  text <- as.character(text)
  # In the C locale, enc2utf8() would turn unmarked UTF-8 into escapes.
  recode <- Encoding(text) == "latin1" | !validUTF8(text)
  text[recode] <- enc2utf8(text[recode])
  writeBin(text, raw(), useBytes = TRUE)
}

unpack <- function(bytes) {
  text <- readBin(bytes, "character", sum(bytes == as.raw(0)))
  Encoding(text) <- "UTF-8"
  text
}

wire <- function(kind, ...) list(pack(kind), ...)

# reticulate shares an array with numpy, but turns a plain vector into a Python list. Giving
# a column a dimension copies it, so a long one goes the way that a data frame's would.
shared <- function(x) {
  if (is.null(session$server)) {
    return(x)
  }
  lent <- if (length(x) > 1e4) or_null(session$lend(list2DF(list(x = x)), FALSE)["x"])
  if (inherits(lent, "numpy.ndarray")) lent else `dim<-`(x, length(x))
}

doubles <- function(x) shared(as.double(x))

integers <- function(x) shared(as.integer(x))

can_cross <- function(x) {
  inherits(x, "POSIXlt") || typeof(x) %in% c("double", "integer", "logical", "character")
}

# Return a name that Python's database of zones has. TZ may also be a path, or a rule such as GMT+2.
time_zone <- function(x) {
  given <- c(attr(x, "tzone")[1], Sys.getenv("TZ"))
  zone <- if (any(nzchar(given))) given[nzchar(given)][1] else Sys.timezone()
  if (is.na(zone)) {
    return("UTC")
  }
  if (is.null(session$zones)) session$zones <- OlsonNames()
  path <- sub("^:", "", zone)
  linked <- sub(".*/zoneinfo/", "", normalizePath(path, "/", mustWork = FALSE))
  seasons <- as.POSIXct(c("2020-01-01", "2020-07-01"), tz = "UTC")
  clocks <- as.POSIXct(format(seasons, "%F %T", tz = zone), tz = "UTC")
  behind <- unique(as.double(seasons - clocks, units = "hours"))
  fixed <- if (length(behind) == 1 && behind != 0) sprintf("Etc/GMT%+g", behind)
  # The instants are exact in any zone, and a printed time names its own.
  c(intersect(c(path, linked, fixed), session$zones), "UTC")[1]
}

encode_column <- function(x, name = "an option") {
  if (!can_cross(x)) {
    fail("%s holds %s values, not numbers, dates or categories", name, typeof(x))
  }
  if (is.factor(x)) {
    wire(if (is.ordered(x)) "ordered" else "factor", integers(x), pack(levels(x)))
  } else if (is.character(x)) {
    levels <- unique(x)
    levels <- levels[!is.na(levels)]
    wire("text", integers(match(x, levels)), pack(levels))
  } else if (inherits(x, "Date")) {
    wire("date", doubles(x))
  } else if (inherits(x, "POSIXt")) {
    wire("time", doubles(x), pack(time_zone(x)))
  } else if (inherits(x, "difftime")) {
    wire("duration", doubles(as.double(x, units = "secs")))
  } else if (inherits(x, "integer64")) {
    wire("integer64", doubles(unclass(x)))
  } else {
    wire(typeof(x), if (is.double(x)) doubles(x) else integers(x))
  }
}

encode_function <- function(f) {
  answer <- function(message) {
    encode(tryCatch(
      list(value = recall(f, decode(message))),
      error = function(condition) list(error = conditionMessage(condition))
    ))
  }
  wire("function", answer, pack(gsub("\\s+", " ", deparse1(f, control = NULL))))
}

# Version 0.2.0 saved what a rule's function returned, since its variables may be gone or changed.
recall <- function(f, x) {
  for (known in attr(f, "memory")$answers) {
    if (identical(known$x, x)) {
      return(known$values)
    }
  }
  at_each(f, x)
}

# A function that uses `if` or max() takes one number at a time.
at_each <- function(f, x) {
  values <- if (length(x) > 1) or_null(f(x))
  if (length(values) == length(x)) as.double(values) else vapply(x, f, 0)
}

encode <- function(value) {
  if (is.null(value)) {
    wire("null")
  } else if (is.raw(value)) {
    wire("bytes", value)
  } else if (is.function(value)) {
    encode_function(value)
  } else if (is.data.frame(value)) {
    wire("frame", pack(names(value)), unname(Map(encode_column, value, names(value))))
  } else if (is.matrix(value) && is.numeric(value)) {
    wire("matrix", doubles(value), doubles(dim(value)))
  } else if (!is.list(value) || inherits(value, "POSIXlt")) {
    encode_column(value)
  } else if (is.null(names(value))) {
    wire("list", lapply(value, encode))
  } else {
    wire("record", pack(names(value)), lapply(unname(unclass(value)), encode))
  }
}

# Python has only NaN for a missing number.
numbers <- function(part) {
  dim(part) <- NULL
  if (anyNA(part)) part[is.na(part)] <- NA
  part
}

decode <- function(message) {
  kind <- unpack(message[[1]])
  first <- if (length(message) > 1) message[[2]]
  if (is.double(first)) first <- numbers(first)
  switch(kind,
    null = NULL,
    bytes = ,
    double = first,
    list = lapply(first, decode),
    record = stats::setNames(lapply(message[[3]], decode), unpack(first)),
    frame = list2DF(stats::setNames(lapply(message[[3]], decode), unpack(first))),
    matrix = `dim<-`(first, numbers(message[[3]])),
    integer = if (max(abs(range(first, 0, na.rm = TRUE))) < 2^31) as.integer(first) else first,
    logical = as.logical(first),
    text = unpack(message[[3]])[first],
    factor = ,
    ordered = structure(
      as.integer(first),
      levels = unpack(message[[3]]), class = unique(c(kind, "factor"))
    ),
    date = .Date(first),
    time = .POSIXct(first, unpack(message[[3]])),
    duration = .difftime(first, "secs")
  )
}
