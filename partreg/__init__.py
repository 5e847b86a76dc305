"""Regression on data-dependent partitions, reported as statsmodels would."""

from partreg import r_frames, theory  # noqa: F401
from partreg.bands.hypotheses import CurveTest
from partreg.bands.prediction import Prediction
from partreg.core.partitions.base import Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.tree import TreePartition
from partreg.core.partitions.voronoi import VoronoiPartition
from partreg.forests.options import Forest
from partreg.forests.prediction import ForestPrediction
from partreg.forests.results import ForestResults
from partreg.growth import conditions_path
from partreg.loading import load
from partreg.model import PartitionRegression, fit
from partreg.results.base import Results
from partreg.results.conditions import Conditions
from partreg.results.escaping import escape_labels
from partreg.results.groups import GroupedResults
from partreg.results.results import PartitionResults
from partreg.results.summary import Summary
from partreg.rule_checks import check_rule
from partreg.rules.base import Choice, Rule, Traits
from partreg.rules.categories import Levels
from partreg.rules.cubic import Cubic
from partreg.rules.dyadic import Dyadic
from partreg.rules.edges import Edges
from partreg.rules.equal_count import EqualCount
from partreg.rules.gessaman import Gessaman
from partreg.rules.guarantees import Theorem
from partreg.rules.isotonic import Isotonic
from partreg.rules.k_spacing import KSpacing
from partreg.rules.k_threshold import KThreshold
from partreg.rules.training import Training, TrainingSet
from partreg.rules.voronoi import Voronoi
from partreg.sequences.sequence import StableSequence
from partreg.trees.optimal_tree import OptimalTree
from partreg.trees.tree import Tree

__version__ = "0.4.0"

__all__ = [
    "Choice",
    "Conditions",
    "Cubic",
    "CurveTest",
    "Dyadic",
    "Edges",
    "EqualCount",
    "Forest",
    "ForestPrediction",
    "ForestResults",
    "Gessaman",
    "GroupedResults",
    "IntervalPartition",
    "Isotonic",
    "KSpacing",
    "KThreshold",
    "Levels",
    "OptimalTree",
    "Partition",
    "PartitionRegression",
    "PartitionResults",
    "Prediction",
    "Results",
    "Rule",
    "StableSequence",
    "Summary",
    "Theorem",
    "Training",
    "TrainingSet",
    "Traits",
    "Tree",
    "TreePartition",
    "Voronoi",
    "VoronoiPartition",
    "check_rule",
    "conditions_path",
    "escape_labels",
    "fit",
    "load",
    "theory",
]
