\name{plot.partreg}
\alias{plot.partreg}
\alias{plot.stable_sequence}
\alias{autoplot.partreg}
\alias{autoplot.stable_sequence}
\alias{plot_data}
\alias{plot_data.partreg}
\title{Plot a Partition Regression}
\description{Draws a fit or a stable sequence with base graphics or with ggplot2.}
\usage{
\method{plot}{partreg}(x, kind = NULL, ...)
\method{autoplot}{partreg}(object, kind = NULL, ...)
plot_data(x, ...)
\method{plot_data}{partreg}(x, kind = NULL, level = NULL, probs = NULL, ...)
}
\arguments{
\item{x, object}{A fit or a stable sequence.}
\item{kind}{By default \code{"curve"} for one predictor, \code{"map"} for two, and \code{"tree"} or
  \code{"forest"} for more. Also \code{"fan"}, \code{"diagnostics"}, \code{"size"}, and
  \code{"calibration"} if the one predictor is a model's prediction of y. A sequence
  has \code{"levels"}, \code{"loss"} and \code{"curve"}.}
\item{level}{The confidence level, if not 0.95.}
\item{probs}{The levels of a fan's quantiles.}
\item{...}{Options of the kind. A curve has the switches \code{dots}, \code{intervals}, \code{curve}
  and \code{band}, a \code{polynomial} degree to overlay, and \code{deriv}. A map and the
  diagnostics have the \code{value} to show, a tree the most \code{leaves}, and a forest
  \code{sort}. A curve and a map choose their \code{x_scale} and \code{y_scale}, unless these are
  given as \code{"linear"}, \code{"log"} or \code{"asinh"}.
  \code{plot} also takes graphical parameters such as \code{main}, \code{ylim} and
  \code{col}.}
}
\details{
Base graphics have no asinh scale. To add to such a plot, place a value at
\code{asinh(value / width)}, where \code{width} is \code{x_width} or \code{y_width} in the
\code{"labels"} attribute of the plot's data.
}
\value{
\code{plot_data} returns the data frame that a plot shows, and \code{plot} returns it invisibly.
\code{autoplot} returns a ggplot.
}
\examples{
fit <- partreg(waiting ~ eruptions, faithful, equal_count(6))
plot(fit, polynomial = 1, main = "Old Faithful")
plot(fit, "fan")
}
