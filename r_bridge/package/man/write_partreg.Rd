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
\code{saveRDS} stores the fitted model and the model frame, and nothing is fitted again on opening.
A fit that version 0.2.0 saved has no model, so its first use finds its cells and fits in them. If a
fault fixed since had changed its numbers, it warns and shows the corrected ones.

partreg's file knows each term by its name. \code{read_partreg} evaluates names made of arithmetic,
comparisons, \code{factor} and common functions such as \code{log}. For any other term, such as
\code{poly(age, 2)}, and for every term in Python, new data needs a column of that name. It is an
error to give the term's input without it.
}
\value{The object read or converted. \code{write_partreg} returns \code{x} invisibly.}
\examples{
file <- tempfile()
write_partreg(partreg(dist ~ speed, cars, equal_count(3)), file)
predict(read_partreg(file), data.frame(speed = 15))
}
