\name{interval_family}
\alias{interval_family}
\alias{fixed_family}
\alias{voronoi_family}
\alias{tree_family}
\alias{cube_family}
\alias{cell_count}
\alias{partitioning_number}
\alias{log_partitioning_bound}
\alias{piecewise}
\alias{log_covering_bound}
\alias{deviation_bound}
\alias{sample_size}
\title{Partition Families and Their Bounds}
\description{
The sets of partitions from which rules choose, their combinatorial counts, and the covering and
deviation bounds for functions that are fitted cell by cell.
}
\usage{
interval_family(k)
fixed_family(k)
voronoi_family(k, d, scaled = FALSE)
tree_family(k, d, oblique = TRUE)
cube_family(width, d = NULL)
cell_count(family, radius = NULL)
partitioning_number(family, n, digits = FALSE)
log_partitioning_bound(family, n)
piecewise(family, envelope = 1, covering = NULL, radius = NULL)
log_covering_bound(functions, n, epsilon)
deviation_bound(functions, n, t, summed = FALSE, log = FALSE)
sample_size(functions, t, alpha = 0.05, summed = FALSE)
}
\arguments{
\item{k, d}{The number of cells, and the dimension.}
\item{scaled}{Whether axes may be rescaled before distances are taken.}
\item{oblique}{Whether a split may be any hyperplane.}
\item{width}{A cube's side on every axis, or on each.}
\item{family}{A family.}
\item{radius}{Count only the cells that meet the cube of this half-width about 0.}
\item{n}{Numbers of points.}
\item{digits}{Return the exact count as text. Otherwise it is the nearest double, or \code{Inf}.}
\item{envelope}{A bound on the absolute value of the functions fitted in a cell.}
\item{covering}{A function of epsilon that bounds their covering number. By default they are
  constants.}
\item{functions}{The result of \code{piecewise}.}
\item{epsilon}{The radius of the cover.}
\item{t, alpha}{A deviation between means and expectations, and its allowed probability.}
\item{summed}{Bound the sum over cells of the absolute deviations.}
\item{log}{Return the log of the bound, which is not capped at 1.}
}
\value{A family, a class of functions, or numbers.}
\examples{
partitioning_number(interval_family(3), n = 4:6)
log_partitioning_bound(tree_family(16, d = 3), 1e12)
sample_size(piecewise(interval_family(10)), t = 0.1)
}
