\name{conditions}
\alias{conditions}
\alias{conditions_path}
\title{Conditions for Consistency}
\description{
Reads three quantities that must tend to 0 for a rule to be consistent: cells per row, the log of
the partitioning number per row, and the share of rows in wide cells. They are readings at one
sample size, and prove nothing about one fit.
}
\usage{
conditions(fit, gamma = NULL, delta = 0.05)
conditions_path(fit, sizes = NULL, partition = NULL, gamma = NULL, delta = 0.05)
}
\arguments{
\item{fit}{A fit.}
\item{gamma}{The diameter above which a cell is wide. By default, each predictor's standard
  deviation.}
\item{delta}{The share of outlying rows that may be set aside.}
\item{sizes}{The sizes of nested random subsamples. By default all rows, halved repeatedly.}
\item{partition}{A function that gives the rule for n rows. By default the fit's rule is used.}
}
\value{
\code{conditions} gives a list with \code{cells_per_row}, \code{complexity_per_row},
\code{wide_share} and the \code{theorem} that covers the rule, if any. \code{conditions_path} gives
a data frame with a row for each size.
}
\examples{
fit <- partreg(mag ~ depth, quakes, equal_count(10))
conditions(fit)
conditions_path(fit, c(100, 1000), function(n) k_spacing(round(sqrt(n))))
}
