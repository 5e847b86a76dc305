\name{predict.partreg}
\alias{predict.partreg}
\alias{quantile.partreg}
\alias{cdf}
\title{Predictions, Quantiles and Distribution Functions}
\description{The estimate at each row, and the distribution of y in the row's cell.}
\usage{
\method{predict}{partreg}(object, newdata = NULL, se.fit = FALSE,
        interval = c("none", "confidence", "prediction"), level = 0.95,
        type = c("response", "link", "cell"), deriv = 0, smooth = FALSE, ...)
\method{quantile}{partreg}(x, probs = c(0.25, 0.5, 0.75), newdata = NULL, ...)
cdf(fit, values, newdata = NULL)
}
\arguments{
\item{object, x, fit}{A fit.}
\item{newdata}{A data frame: by default, the fitted rows. Controls, absorbed effects and an exposure
  are used where it has their columns. Otherwise they are held at \code{at}, at their average and
  at 1, with a warning if it has unused columns, and an error if one of those nearly matches the
  absent name. A level that the fit never saw is a missing value, with a warning. Trees and forests
  still predict such a row.}
\item{se.fit}{Whether to return standard errors.}
\item{interval, level}{An interval for the regression function, or for a new y, and its level.}
\item{type}{\code{"link"} gives the linear predictor, with any exposure as its offset.
  \code{"cell"} gives cell numbers, from 1.}
\item{deriv}{The order of derivative. With several predictors, a name or an order for each.}
\item{smooth}{Average neighbouring cells' fits, so that the result is continuous.}
\item{probs}{Levels of quantiles. Each is the least y whose share reaches the level.}
\item{values}{Values of y.}
\item{...}{Any other argument is an error.}
}
\details{
Standard errors and confidence intervals are bias-corrected: they belong to a spline of their
own, so an interval is not centred on \code{fit} and need not contain it.

A term keeps what it learnt from the fitted rows, such as the mean in \code{I(x - mean(x))}. One that
depends on the other rows in any further way, such as \code{rank(x)}, is refused on new data.
}
\value{
\code{predict} returns a vector, a matrix with \code{fit}, \code{lwr} and \code{upr}, or a list, as
\code{\link{predict.lm}} does, with \code{df} for each row.
\code{quantile} and \code{cdf} return a matrix with a column for each
level or value. A row with a missing value gives \code{NA}.
}
\examples{
fit <- partreg(waiting ~ eruptions, faithful, equal_count(6))
new <- data.frame(eruptions = c(2, 4.5))
predict(fit, new, interval = "prediction")
quantile(fit, c(0.1, 0.9), new)
cdf(fit, 60, new)
}
