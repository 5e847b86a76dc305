\name{partreg}
\alias{partreg}
\alias{partreg-package}
\title{Regression on a Data-Dependent Partition}
\description{
Cuts the space of the predictors into cells and fits a constant, a polynomial or a spline in them.
The rule and its size are chosen from the data unless they are given.
}
\usage{
partreg(formula, data = NULL, partition = NULL, subset = NULL, weights = NULL,
        na.action = getOption("na.action"), degree = 0, smoothness = 0,
        deriv = 0, truncate = "range", empty = "nearest", controls = NULL,
        absorb = NULL, at = "mean", family = NULL, exposure = NULL,
        quantile = NULL, by = NULL, shared_cells = FALSE, seed = 0,
        cov_type = NULL, cluster = NULL, maxlags = NULL, time = NULL,
        treatment = NULL, correction = NULL, missing = "drop",
        freq_weights = NULL, trials = NULL, strata = NULL)
}
\arguments{
\item{formula}{The response and the predictors to cut, such as \code{log(wage) ~ age}. Each term is
  one column of numbers, dates, durations or categories. Cells let predictors interact, so there are
  no interaction terms. A response of \code{"yes"} and \code{"no"} is 1 and 0, but with a binomial
  family a factor's first level is failure, as in \code{\link{glm}}.}
\item{data, subset, na.action}{As in \code{\link{lm}}.}
\item{partition}{A \link[=rules]{rule}. The default is \code{equal_count()} for one predictor,
  \code{gessaman()} for two, \code{tree()} for more or when numbers and categories mix, and
  \code{level_cells()} for categories alone.}
\item{weights}{Evaluated as in \code{lm}. Their scale does not matter.}
\item{freq_weights}{Whole numbers, evaluated as \code{weights} is. Each row stands for that many
  equal rows, in the cells, the estimates, the errors and \code{nobs}.}
\item{trials}{With a binomial family, the response counts successes in this many trials. A response
  of \code{cbind(successes, failures)} says the same, as in \code{glm}.}
\item{strata}{A survey's strata, given as \code{by} is. The errors are then those of the survey
  package for this design, with \code{cluster} nested in the strata. For a subpopulation, give the
  other rows a weight of 0, since \code{subset} removes them from the design.}
\item{degree}{The total degree of the polynomial in each cell.}
\item{smoothness}{If positive, fit a spline with \code{smoothness - 1} continuous derivatives.}
\item{deriv}{The derivative for which an automatic number of intervals should be best.}
\item{truncate}{Clip a polynomial's predictions to twice the cell's \code{"range"} of y about its
  midpoint, to twice the \code{"cell"}'s largest absolute y, to plus and minus a number, or not at
  all with \code{NULL}.}
\item{correction}{The fit behind bands, curve intervals and tests. By default a spline with pieces
  of its own, chosen from the data. \code{"cells"} fits one degree more on the same cells, as binsreg
  does.}
\item{empty}{The prediction in a cell without data: \code{"nearest"}, \code{"nan"} or
  \code{"zero"}.}
\item{controls}{A one-sided formula of linear terms, such as \code{~ poly(age, 2) + state * sex}.
  Factors get treatment contrasts, from the baseline that \code{relevel} or \code{C} sets. A
  dot means the columns that \code{formula} does not use.}
\item{absorb}{A one-sided formula of fixed effects, such as \code{~ firm + year}.}
\item{at}{Where the controls are held when the curve is reported: \code{"mean"}, \code{"median"},
  \code{"zero"}, or a named list of values for some columns.}
\item{family}{Any family that \code{\link{glm}} has, quasi families and power links included, or
  \code{MASS::negative.binomial(theta)}.}
\item{exposure}{For a log link, what multiplies the mean. Evaluated as \code{weights} is.}
\item{quantile}{A level: fit this conditional quantile and not the mean.}
\item{by}{Fit each group apart. A column, its name, a one-sided formula or a vector.}
\item{shared_cells}{With \code{by}, give every group the cells chosen from all the rows.}
\item{seed}{The seed of every random step. R's own generator is neither read nor changed.}
\item{cov_type}{\code{"nonrobust"}, \code{"HC0"} to \code{"HC3"}, \code{"CR0"} to \code{"CR2"}, or
  \code{"HAC"}. The default is HC2, or its counterpart for the fit and its clusters.}
\item{cluster}{One or two variables, given as \code{by} is: \code{firm} or \code{~ firm + year}.}
\item{maxlags, time}{For HAC errors, the number of lags and the variable that orders the rows.}
\item{treatment}{A variable of 0 and 1, two levels or numbers, given as \code{by} is. The fit is then
  of its effect. See \code{\link{average}}.}
\item{missing}{With \code{"keep"}, \code{na.omit} and \code{na.exclude} pass over gaps in the
  predictors. Such rows get a last cell if there is one predictor, and otherwise the side that each
  split of a tree learns for them.}
}
\value{
An object of class \code{"partreg"}, with the \link[=summary.partreg]{methods} of an \code{lm} fit.
\code{$} gives its \code{coefficients}, \code{fitted.values}, \code{residuals}, \code{weights},
\code{model}, \code{df.residual}, \code{na.action}, \code{terms}, \code{call} and \code{cells}. With
\code{by}, tables have the groups one below another, and \code{$groups} is a list of their fits.
}
\section{Setting up}{
The estimates come from the Python package partreg. For plain R, run \command{python -m r_bridge
install} in a shell, and have reticulate installed. The variable \env{RETICULATE_PYTHON} chooses
another Python. For R inside Python, call \code{r_bridge.attach()} there.

Errors have class \code{"partreg_error"}, and warnings \code{"partreg_warning"}.
}
\seealso{
\link{rules}, \code{\link{predict.partreg}}, \code{\link{cells}}, \code{\link{conf_band}},
\code{\link{plot.partreg}}, \code{\link{write_partreg}}
}
\examples{
fit <- partreg(Ozone ~ Temp, airquality, equal_count(5), controls = ~ Wind + factor(Month))
summary(fit)
predict(fit, data.frame(Temp = c(70, 90)), interval = "confidence")
}
