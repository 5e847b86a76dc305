\name{conf_band}
\alias{conf_band}
\alias{difference_band}
\alias{test_polynomial}
\alias{test_shape}
\alias{test_model}
\alias{test_bound}
\alias{test_groups}
\alias{test_linear}
\title{Bands and Tests}
\description{
Bands that cover the whole regression function, tests of its form, and tests on the coefficients.
}
\usage{
conf_band(fit, level = 0.95, deriv = 0, newdata = NULL)
difference_band(fit, first, second, level = 0.95, deriv = 0)
test_polynomial(fit, degree)
test_shape(fit, shape)
test_model(fit, f)
test_bound(fit, lower = NULL, upper = NULL, deriv = 0)
test_groups(fit, groups = NULL, alternative = c("two.sided", "greater", "less"),
            deriv = 0)
test_linear(fit, restrictions, rhs = 0)
}
\arguments{
\item{fit}{A fit. \code{difference_band} and \code{test_groups} need one made with \code{by}.}
\item{level}{The confidence level.}
\item{deriv}{The order of derivative.}
\item{newdata}{The points to cover. By default, a grid over every cell's data.}
\item{first, second}{Two groups. The band is for the first's curve less the second's.}
\item{degree}{The null hypothesis is a polynomial of this degree.}
\item{shape}{The null hypothesis: \code{"increasing"}, \code{"decreasing"}, \code{"convex"} or
  \code{"concave"}.}
\item{f}{The null hypothesis is this function, which takes a vector for each predictor and returns
  values on the scale of y.}
\item{lower, upper}{The null hypothesis is that the curve, or its derivative, stays within these.}
\item{alternative}{For two groups, \code{"greater"} says that the first's curve is above the
  second's somewhere.}
\item{groups}{The groups that have one curve under the null hypothesis. By default, all.}
\item{restrictions, rhs}{The null hypothesis is \code{restrictions \%*\% coef(fit) == rhs}. Names of
  coefficients may stand for the matrix.}
}
\value{
A band is a data frame of the predictors, \code{estimate}, \code{lower} and \code{upper}. A test has
class \code{"htest"}.
}
\examples{
fit <- partreg(waiting ~ eruptions, faithful, equal_count(6))
head(conf_band(fit))
test_polynomial(fit, 1)
test_linear(fit, c(0, 0, 0, 0, 1, -1))
}
