\name{rules}
\alias{rules}
\alias{equal_count}
\alias{k_spacing}
\alias{k_threshold}
\alias{edges}
\alias{dyadic}
\alias{gessaman}
\alias{cubic}
\alias{voronoi}
\alias{tree}
\alias{optimal_tree}
\alias{isotonic}
\alias{level_cells}
\title{Partition Rules}
\description{
Ways to cut the predictor space, for the \code{partition} of \code{\link{partreg}}. A size that is
left out is chosen from the data. \code{\link{forest}} averages many trees.
}
\usage{
equal_count(cells = NULL, breaks = numeric(), within = NULL, weighted = TRUE,
            reference = NULL)
k_spacing(k = NULL)
k_threshold(k = NULL, weight = NULL)
edges(edges, closed = "right")
dyadic(level = NULL, variation = NULL)
gessaman(cells = NULL, weight = NULL)
cubic(width = NULL, offset = NULL, honest = TRUE)
voronoi(cells = NULL, standardize = TRUE, effort = NULL)
tree(leaves = NULL, max_depth = NULL, min_leaf = NULL, oblique = FALSE,
     honest = TRUE)
optimal_tree(leaves = NULL, max_depth = NULL, min_leaf = NULL, oblique = FALSE,
             honest = TRUE, thresholds = NULL, time_limit = 60,
             monotone = NULL)
isotonic(increasing = TRUE, honest = FALSE)
level_cells()
}
\arguments{
\item{cells}{The number of cells. For \code{gessaman}, the number on every axis, or on each.}
\item{breaks}{Numbers or dates at which to force an edge. A value equal to one goes right.}
\item{within}{The name of a column of periods, in each of which the edges are formed afresh. See
  \code{\link{spread}}.}
\item{weighted}{If \code{FALSE}, cells hold equal counts even when the fit has weights.}
\item{reference}{The name of a logical column. Edges come from the rows where it is true.}
\item{k}{The points in an interval, or the sum of \code{weight(y)} at which it closes.}
\item{weight}{A positive function of y. It is fastest if it takes a whole vector.}
\item{edges, closed}{The interior cut points, and the end at which an interval includes its edge.
  A list with the cut points of each predictor, by name, makes a grid.}
\item{level}{Intervals have width \code{2^-level}.}
\item{variation}{A bound on the curve's variation, as in \code{\link{stable_sequence}}.}
\item{width, offset}{A cube's side and one corner, for every axis or for each. Dates take a
  \code{difftime} or days. \code{offset = "optimal"} gives the shift of least empirical risk.}
\item{honest}{Cells that are placed to fit y are chosen on half of the rows, and estimated on the
  others. If \code{FALSE}, all rows do both and there are no standard errors.}
\item{standardize}{Whether distances count each predictor in its standard deviations.}
\item{effort}{How hard k-means searches: \code{"low"}, \code{"medium"} or \code{"high"}.}
\item{leaves, max_depth, min_leaf}{The most leaves, the most splits above a leaf, and the fewest
  rows in one.}
\item{oblique}{Whether a split may use a linear combination of predictors.}
\item{thresholds}{Allow only this many cuts on each axis, at its quantiles.}
\item{time_limit}{Seconds after which the best tree so far is returned.}
\item{monotone}{With one predictor, \code{"increasing"}, \code{"decreasing"} or \code{"auto"}: the
  best cells whose estimates rise or fall.}
\item{increasing}{Whether the isotonic fit rises or falls.}
}
\details{
The first five make intervals of one predictor. \code{gessaman} makes boxes of equal count, one axis
after another; \code{cubic} a grid; \code{voronoi} the cells of k-means centres; \code{tree} a tree
grown best-first; \code{optimal_tree} the tree of least empirical risk; \code{isotonic} the level
sets of the isotonic regression; and \code{level_cells} a cell for each combination of levels.
Trees, \code{equal_count} and \code{isotonic} cut an ordered factor along its order.
}
\value{An object of class \code{"partreg_rule"}.}
\examples{
partreg(dist ~ speed, cars, edges(c(10, 20)))
partreg(dist ~ speed, cars, k_threshold(30, weight = function(y) 1 + y / 50))
partreg(mpg ~ wt + hp, mtcars, gessaman(2))
}
