\name{stable_sequence}
\alias{stable_sequence}
\alias{monotone_sequence}
\alias{lipschitz_sequence}
\alias{update.stable_sequence}
\alias{predict.stable_sequence}
\alias{merge.stable_sequence}
\alias{discrepancy}
\title{Regression Along a Stable Sequence}
\description{
A streaming estimate that assumes neither independence nor mixing: only that frequencies and
averages over intervals converge, and a bound on the variation of the curve.
}
\usage{
stable_sequence(variation, method = "adaptive", empty = NULL, missing = "drop",
                max_cells = NULL)
monotone_sequence(bound, ...)
lipschitz_sequence(constant, epsilon = NULL, ...)
\method{update}{stable_sequence}(object, x, y, ...)
\method{predict}{stable_sequence}(object, x, ...)
\method{merge}{stable_sequence}(x, y, ...)
discrepancy(sequence, other)
}
\arguments{
\item{variation}{A bound on the total variation: a number, or a non-decreasing function that gives
  the bound on \eqn{(-i, i]}.}
\item{method}{\code{"adaptive"}, or \code{"stopping"} for the estimator of Morvai, Kulkarni and
  Nobel, which keeps the rows and usually stalls at practical sizes.}
\item{empty}{The prediction in a cell without data: \code{"nearest"}, \code{"nan"} or
  \code{"zero"}.}
\item{missing}{\code{"drop"} skips points with a missing value, and \code{"raise"} refuses them.}
\item{max_cells}{The most cells that the adaptive method keeps, if not the default.}
\item{bound}{A monotone curve lies between \code{-bound} and \code{bound}.}
\item{constant, epsilon}{The largest slope, and what is added to make the bound strict.}
\item{object, sequence, other}{Sequences.}
\item{x, y}{Numeric vectors. For \code{merge}, two sequences with the same options.}
\item{...}{For the two shortcuts, options of \code{stable_sequence}.}
}
\value{
\code{update} and \code{merge} return a new sequence and leave their arguments alone. \code{$} gives
its \code{level}, \code{cells}, \code{nobs}, \code{dropped}, \code{method}, \code{stalled} and
\code{stopping_times}. \code{discrepancy} gives the largest differences over intervals between two
stretches.
}
\seealso{\code{\link{diagnostics}}, \code{\link{plot.partreg}}}
\examples{
stream <- monotone_sequence(bound = 100)
stream <- update(stream, faithful$eruptions, faithful$waiting)
predict(stream, c(2, 4))
}
