\name{forest}
\alias{forest}
\alias{importance}
\alias{partial_dependence}
\title{Random Forests}
\description{
With \code{partition = forest()}, \code{\link{partreg}} averages many trees. That predicts better than
one \code{\link{tree}}, but has no cells or coefficients to read.
}
\usage{
forest(trees = 200, features = NULL, min_leaf = NULL, honest = NULL)
importance(x, ...)
partial_dependence(fit, predictor)
}
\arguments{
\item{trees}{The number of trees.}
\item{features, min_leaf}{The predictors tried at a split, and the fewest rows in a leaf. By default
  both are chosen out of bag.}
\item{honest}{Whether each tree chooses its splits on half of its rows, which gives confidence
  intervals. By default, only with a \code{treatment}.}
\item{x, fit}{A fitted forest. \code{importance} passes any other model to an attached package's
  function of that name, such as ranger's, and theirs take these forests too.}
\item{predictor}{The name of a predictor.}
\item{...}{Any other argument is an error.}
}
\details{
\code{predict}, \code{quantile}, \code{cdf}, \code{average} and \code{augment} work as for any fit.
\code{fitted} and \code{residuals} are out of bag, and so is \code{fit$oob_prediction}, which with a
treatment is each row's effect. \code{predict} without new data uses every tree.

\code{tidy} gives the importances and their errors, and \code{glance} the settings and the error out of bag.
marginaleffects gives predictions and comparisons, without standard errors. \code{write_partreg}
needs \code{keep_data = TRUE}, as the leaves all but disclose the rows.
}
\value{
\code{forest} returns a rule. \code{importance} returns each predictor's share of the rise in error
when it is shuffled, or 0 for all if the predictions may be noise.
\code{partial_dependence} returns a data frame: the mean prediction if every row
had each of some values of the predictor.
}
\examples{
fit <- partreg(mpg ~ wt + hp + factor(cyl), mtcars, forest())
summary(fit)
predict(fit, mtcars[1:3, ], interval = "prediction")
importance(fit)
}
