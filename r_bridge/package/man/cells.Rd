\name{cells}
\alias{cells}
\alias{diagnostics}
\alias{cell_quantiles}
\alias{cell_geometry}
\alias{size_curve}
\title{Tables of Cells}
\description{Estimates, diagnostics and quantiles for each occupied cell, numbered from 1.}
\usage{
cells(x, ...)
diagnostics(x, ...)
cell_quantiles(fit, probs = c(0.25, 0.5, 0.75), level = 0.95)
cell_geometry(fit)
size_curve(fit)
}
\arguments{
\item{x}{A fit or a \code{\link{stable_sequence}}.}
\item{fit}{A fit.}
\item{probs}{Levels of quantiles.}
\item{level}{The confidence level.}
\item{...}{Any other argument is an error.}
}
\value{
\code{cells} gives each cell's \code{rule}, \code{n}, \code{estimate}, \code{se}, 95\% limits and
the mean of each predictor. \code{diagnostics} gives its share of rows, diameter, residual standard
deviation, largest leverage, rank, share clipped, lack-of-fit p-value and flags; for a sequence, the
variation against its bound at each level. \code{cell_quantiles} has a row for each cell and level.

\code{cell_geometry} is a list of what the partition has among \code{n_cells}, \code{edges},
\code{centers}, \code{scale}, \code{risk}, \code{optimal}, \code{width}, \code{offset}, \code{depth}
and \code{gap}, with dates in days. \code{size_curve} gives the estimated risk of each size that the
rule considered.
}
\examples{
fit <- partreg(waiting ~ eruptions, faithful, equal_count(4))
cells(fit)
diagnostics(fit)
cell_quantiles(fit, 0.5)
cell_geometry(fit)$edges
}
