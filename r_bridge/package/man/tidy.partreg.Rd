\name{tidy.partreg}
\alias{tidy.partreg}
\alias{glance.partreg}
\alias{augment.partreg}
\title{Tidy a Partition Regression}
\description{Methods for broom, through which modelsummary puts a fit beside other models.}
\usage{
\method{tidy}{partreg}(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE,
        vcov = NULL, ...)
\method{glance}{partreg}(x, ...)
\method{augment}{partreg}(x, data = stats::model.frame(x), newdata = NULL, se_fit = FALSE,
        interval = c("none", "confidence", "prediction"), conf.level = 0.95, ...)
}
\arguments{
\item{x}{A fit.}
\item{conf.int, conf.level}{Whether to add intervals, and their level.}
\item{exponentiate}{Whether to exponentiate the estimates and their limits.}
\item{vcov}{A covariance matrix, such as sandwich's, in place of the fit's own.}
\item{data}{The data that was fitted. Rows that the fit left out get \code{NA}.}
\item{newdata}{New data, in place of \code{data}.}
\item{se_fit, interval}{As in \code{\link{predict.partreg}}.}
\item{...}{Any other argument is an error, except those that modelsummary hands on.}
}
\value{
\code{tidy} has a row for each coefficient, and \code{glance} one row. \code{augment} adds
\code{.fitted}, \code{.resid} and \code{.cell} to the data, and \code{.lower}, \code{.upper} and
\code{.se.fit} on request.
}
\examples{
if (requireNamespace("generics")) {
  fit <- partreg(dist ~ speed, cars, equal_count(3))
  print(generics::tidy(fit, conf.int = TRUE))
  generics::glance(fit)
}
}
