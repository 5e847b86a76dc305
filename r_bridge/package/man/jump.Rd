\name{jump}
\alias{jump}
\alias{fit_polynomial}
\alias{spread}
\title{Jumps, Slopes and Spreads}
\description{
\code{jump} estimates the discontinuity at each of the \code{breaks} of \code{\link{equal_count}},
by a local polynomial on each side, with a robust bias-corrected interval. \code{fit_polynomial}
fits one polynomial, or one on each side of a break, with the fit's controls, effects, loss and
errors. \code{spread} is the last cell's estimate less the first's. With
\code{equal_count(within = )} that is a portfolio sort's high minus low, with Newey-West errors.
}
\usage{
jump(fit, deriv = 0, fuzzy = NULL, bandwidth = NULL, bias_bandwidth = NULL,
     level = 0.95, data = NULL)
fit_polynomial(fit, degree)
spread(fit, level = 0.95)
}
\arguments{
\item{fit}{A fit.}
\item{deriv}{1 for a kink: a jump in the slope.}
\item{fuzzy}{The treatment received, as an expression, a one-sided formula or a column's name.}
\item{bandwidth, bias_bandwidth}{By default both minimise the mean squared error. Given alone,
  \code{bandwidth} is both.}
\item{level}{The confidence level.}
\item{data}{Where to find \code{fuzzy}. By default, the data that was fitted. If that has been
  sorted since, \code{fuzzy} must come from its columns.}
\item{degree}{The degree of the polynomial.}
}
\value{
\code{jump} gives a data frame with a row for each break, \code{spread} one with a row for each
group, and \code{fit_polynomial} a fit whose coefficients are those of plain powers.
}
\references{
Calonico, S., Cattaneo, M. D. and Titiunik, R. (2014). Robust nonparametric confidence intervals for
regression-discontinuity designs. \emph{Econometrica} 82, 2295--2326.
}
\examples{
nile <- data.frame(flow = c(Nile), year = 1871:1970)
fit <- partreg(flow ~ year, nile, equal_count(10, breaks = 1899))
jump(fit)
coef(summary(fit_polynomial(fit, 1)))
spread(partreg(Ozone ~ Temp, airquality, equal_count(3, within = "Month")))
}
