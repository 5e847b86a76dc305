\name{scorecard}
\alias{scorecard}
\title{Events and Weights of Evidence by Cell}
\description{Tabulates a response of 0 and 1 on the estimation rows of a fit.}
\usage{
scorecard(fit)
}
\arguments{
\item{fit}{A fit without controls, effects, exposure or treatment.}
}
\value{
A row for each occupied cell, with its \code{rule}, \code{n}, \code{events}, \code{rate}, \code{woe}
and \code{iv}. \code{woe} is the log of the cell's share of non-events over its share of events, and
\code{iv} is that times the difference of those shares. Rates and shares are weighted. A cell that
has only one kind gets half a row of the other, and is at least as extreme as every mixed cell.
}
\seealso{\link{rules}, \code{\link{cells}}}
\examples{
rule <- optimal_tree(3, min_leaf = 15, monotone = "auto", honest = FALSE)
scorecard(partreg(Temp > 80 ~ Ozone, airquality, rule, family = binomial, missing = "keep"))
}
