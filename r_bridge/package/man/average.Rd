\name{average}
\alias{average}
\title{The Average Effect of a Treatment}
\description{
With \code{treatment}, a fit's cells, predictions, bands, tests and plots concern the treatment's
effect, and \code{fit$baseline} is the fit of the curve without it. \code{average} averages the
effect over the rows, less any in cells that have only one arm.
}
\usage{
average(fit, level = 0.95)
}
\arguments{
\item{fit}{A fit with a \code{treatment}.}
\item{level}{The confidence level.}
}
\value{
A data frame with a row for each group: \code{estimate}, \code{se}, \code{ci_lower}, \code{ci_upper}
and \code{pvalue}.
}
\examples{
fit <- partreg(len ~ factor(dose), ToothGrowth, treatment = supp)
cells(fit)
average(fit)
cells(fit$baseline)
}
