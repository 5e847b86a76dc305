\name{write_partreg}
\alias{write_partreg}
\alias{read_partreg}
\alias{as_python}
\alias{from_python}
\title{Saving Fits, and Passing Them to Python}
\description{
\code{\link{saveRDS}} is enough to keep a fit for R. \code{write_partreg} and \code{read_partreg}
use partreg's own versioned file, which Python reads and writes too. \code{as_python} and
\code{from_python} pass objects to and from reticulate.
}
\usage{
write_partreg(x, file, keep_data = FALSE)
read_partreg(file, variation = NULL, trusted = FALSE)
as_python(x)
from_python(x)
}
\arguments{
\item{x}{A fit or a stable sequence. The last two also take a data frame.}
\item{file}{A path.}
\item{keep_data}{Whether to store the rows, which quantiles, prediction intervals, residuals
  and a sequence of the stopping method need.}
\item{variation}{A sequence's bound, if it was a function.}
\item{trusted}{Allow a file from Python whose formula holds any code. That code will run.}
}
\details{
A fit holds its model frame. After \code{readRDS}, its first use runs the fit again and checks that
the coefficients are the same. It remembers what a rule's R function returned. An optimal tree,
whose search runs against the clock, holds the finished Python fit instead.

Python and the file know each term by its name, not by its R code. After a fit of
\code{y ~ log(x)}, new data there needs a column called \code{log(x)}.
}
\value{The object read or converted. \code{write_partreg} returns \code{x} invisibly.}
\examples{
file <- tempfile()
write_partreg(partreg(dist ~ speed, cars, equal_count(3)), file)
predict(read_partreg(file), data.frame(speed = 15))
}
