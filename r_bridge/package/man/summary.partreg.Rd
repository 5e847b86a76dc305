\name{summary.partreg}
\alias{summary.partreg}
\alias{print.summary.partreg}
\alias{print.partreg}
\alias{confint.partreg}
\alias{vcov.partreg}
\alias{residuals.partreg}
\alias{update.partreg}
\title{Summaries and Coefficients of a Partition Regression}
\description{
These work as they do for \code{\link{lm}}, and so do \code{coef}, \code{fitted},
\code{nobs}, \code{df.residual}, \code{weights}, \code{formula} and \code{model.frame}.
}
\usage{
\method{summary}{partreg}(object, level = 0.95, ...)
\method{print}{summary.partreg}(x, digits = max(3, getOption("digits") - 3), max_rows = 60,
        signif.stars = getOption("show.signif.stars"), ...)
\method{print}{partreg}(x, digits = max(3, getOption("digits") - 3), max_rows = 30, ...)
\method{confint}{partreg}(object, parm, level = 0.95, ...)
\method{vcov}{partreg}(object, complete = TRUE, ...)
\method{residuals}{partreg}(object, type = "response", ...)
\method{update}{partreg}(object, formula., ..., evaluate = TRUE)
}
\arguments{
\item{object, x}{A fit, or its summary.}
\item{level}{The confidence level.}
\item{digits}{Significant digits to print.}
\item{max_rows}{Longer tables show only their ends.}
\item{signif.stars}{Whether to mark small p-values.}
\item{complete}{Whether to keep the coefficients that are \code{NA}.}
\item{type}{Residuals are always y less its fitted mean, also with a \code{family}.}
\item{parm}{Names or numbers of coefficients. By default, all.}
\item{formula., evaluate}{As in \code{\link{update}}.}
\item{...}{For \code{update}, the arguments to change. A dot in a one-sided formula stands for the
  fit's own terms, as in \code{controls = ~ . + age}. Elsewhere, any other argument is an error.}
}
\details{
The cells' coefficients come first, named by their rules. The controls follow, named as \code{lm}
would name them. Each coefficient has its own degrees of freedom. For an honest rule, \code{nobs}
counts the rows behind the estimates, and fitted values cover all rows.

See \code{\link{anova.partreg}} for likelihoods, the design matrix and other packages.
}
\value{
The summary has \code{coefficients}, \code{cells}, \code{slopes}, \code{r.squared},
\code{adj.r.squared},
\code{df}, \code{cov_type}, \code{facts} and \code{notes}. With \code{by} it is a list of summaries.
}
\examples{
fit <- partreg(dist ~ speed, cars, equal_count(3))
confint(fit)
coef(summary(update(fit, degree = 1)))
}
