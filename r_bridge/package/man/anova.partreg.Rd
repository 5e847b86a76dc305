\name{anova.partreg}
\alias{anova.partreg}
\alias{logLik.partreg}
\alias{deviance.partreg}
\alias{sigma.partreg}
\alias{model.matrix.partreg}
\alias{hatvalues.partreg}
\title{A Fit as a Linear Model}
\description{
These give what \code{\link{lm}} or \code{\link{glm}} gives on the same cells, and so do \code{AIC},
\code{BIC} and the packages sandwich, lmtest, modelsummary and marginaleffects. They all take the
cells as given, and for an honest rule they concern the rows behind the estimates.
}
\usage{
\method{anova}{partreg}(object, ..., test = NULL)
\method{logLik}{partreg}(object, ...)
\method{deviance}{partreg}(object, ...)
\method{sigma}{partreg}(object, ...)
\method{model.matrix}{partreg}(object, ...)
\method{hatvalues}{partreg}(model, ...)
}
\arguments{
\item{object, model}{A fit.}
\item{test}{\code{"F"}, or \code{"Chisq"} or \code{"LRT"}. By default \code{"Chisq"} if the family
  fixes the dispersion, and otherwise \code{"F"}.}
\item{...}{For \code{anova}, nested fits of \code{partreg}, \code{lm} or \code{glm}. Elsewhere, any
  other argument is an error.}
}
\details{
\code{anova} of one fit adds any absorbed effects, the cells, each control and any treatment in turn.
Its tests are the classical ones, whatever \code{cov_type} is. A \code{glm} must not come first,
since its method ignores other classes. A quantile has the likelihood that quantreg gives it, and
with weights the spread of each row is divided by its weight.

The model matrix has a column for each coefficient, with the controls measured from \code{at}, and a
row for each copy under \code{freq_weights}. It may hold up to 50 million numbers. It is refused, as
sandwich's covariances then are, with absorbed effects, with a treatment, for a sort and for several
groups at once. Use \code{cov_type} and \code{cluster} there.
}
\section{Other packages}{
\describe{
\item{sandwich}{\code{vcovCL} defaults to \code{type = "HC0"}, as for a \code{glm}. Under a link that
  is not canonical, the bread is the observed information. A formula such as
  \code{cluster = ~ firm} is read from the data that was fitted. A saved fit does not hold that data,
  and looks for it under the name in its call.}
\item{lmtest}{\code{coeftest} and \code{coefci} give the fit's own tests unless they are given
  \code{vcov.} or \code{df}. \code{waldtest} compares fits on the same cells. Diagnostics such as
  \code{bptest} are for least squares.}
\item{modelsummary}{\code{vcov = "classical"} only changes the label. Fit with
  \code{cov_type = "nonrobust"} for those errors.}
\item{marginaleffects}{Errors come from \code{vcov}, so unlike those of \code{predict} they are not
  bias-corrected. A slope is taken within the row's cell, so it is 0 at degree 0. Absorbed effects
  are held at their average, and an exposure counts as the offset of a \code{glm} does. With a treatment, the prediction is its effect.}
}
}
\value{As for \code{lm}.}
\examples{
steps <- partreg(dist ~ speed, cars, equal_count(3))
lines <- update(steps, degree = 1)
anova(steps, lines)
AIC(steps, lines, lm(dist ~ speed, cars))
}
