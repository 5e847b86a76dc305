# The estimator of Morvai, Kulkarni and Nobel, written straight from its definition.

# m_{k,n} at the points `at`: the mean of y in the level-k cell, from the first n pairs.
cell_mean <- function(x, y, k, n, at) {
  x <- x[seq_len(n)]
  y <- y[seq_len(n)]
  if (k == 0) {
    return(rep(mean(y), length(at)))
  }
  vapply(ceiling(at * 2^k), function(j) {
    inside <- (j - 1) / 2^k < x & x <= j / 2^k
    if (any(inside)) mean(y[inside]) else 0
  }, numeric(1))
}

# V(m_{k,n}; -i, i). Away from the data and the cells beside it, m_{k,n} is 0 and adds nothing.
variation <- function(x, y, k, n, i) {
  j <- sort(unique(c(outer(ceiling(x[seq_len(n)] * 2^k), -1:1, "+"))))
  j <- j[-i * 2^k < j & j <= i * 2^k]
  sum(abs(diff(cell_mean(x, y, k, n, j / 2^k))))
}

# tau_0, tau_1, ... as far as the data goes. Rounding keeps an exact tie from counting as below.
stopping_times <- function(x, y, alpha) {
  tau <- 1
  for (n in seq_along(x)[-1]) {
    k <- length(tau)
    below <- function(i) round(variation(x, y, k, n, i), 10) < 4 * alpha(i)
    if (is.na(Position(Negate(below), seq_len(k)))) tau <- c(tau, n)
  }
  tau
}

# The estimate at every time: a row for each n, and a column for each point of `at`.
estimates <- function(x, y, tau, at) {
  by_level <- sapply(seq_along(tau), function(k) cell_mean(x, y, k - 1, tau[k], at))
  t(by_level[, findInterval(seq_along(x), tau), drop = FALSE])
}
