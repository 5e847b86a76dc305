# Times each line of R in the list of jobs, in order. Results cache their parts, so each line runs
# once, after a rehearsal of them all on a few rows.
jobs <- lapply(readLines("jobs"), str2lang)
grDevices::pdf(NULL)
for (rows in list(utils::head(data, 1e5), data)) {
  seconds <- vapply(jobs, function(job) {
    system.time(eval(job, globalenv()), gcFirst = nrow(rows) > 1e5)[["elapsed"]]
  }, 0)
}
cat("seconds", seconds, sep = "\n")
