import json
from dataclasses import asdict, replace

import numpy as np
import pytest

import partreg as pr
from partreg import theory
from partreg.core.data.variables import Variable
from partreg.core.partitions.voronoi import VoronoiPartition
from partreg.rules.guarantees import UNKNOWN, Guarantee
from validation.training import guarantee_of, training_set


class Halves(pr.Rule):
    cells = None

    def build(self, training):
        return pr.IntervalPartition([np.median(training.x[0])])


class Altered(pr.EqualCount):
    def build(self, training):
        return super().build(training)


def rows(d):
    generator = np.random.default_rng(1)
    x = generator.uniform(size=(d, 60))
    return training_set(x, np.sin(6 * x[0]) + generator.normal(size=60))


@pytest.mark.parametrize(
    ("rule", "d", "family", "theorem"),
    [
        (pr.EqualCount(5), 1, theory.Intervals(5), "Theorem 1"),
        (pr.KSpacing(20), 1, theory.Intervals(3), "Theorem 5"),
        (pr.KThreshold(20), 1, theory.Intervals(3), "Theorem 5"),
        (pr.Edges([0.5]), 1, theory.Fixed(2), "Theorem 1"),
        (pr.Gessaman(3), 1, theory.Intervals(3), "Theorem 1"),
        (pr.Gessaman(3), 2, theory.Trees(9, 2, False), "the remark after Theorem 5"),
        (pr.Cubic([0.5, 0.2], "optimal"), 2, theory.ShiftedCubes([0.5, 0.2]), "Theorem 4"),
        (pr.Dyadic(3), 1, theory.ShiftedCubes(0.125), "Theorem 4"),
        (pr.Voronoi(4), 1, theory.Intervals(4), "Theorem 6"),
        (pr.Voronoi(4), 2, theory.Voronoi(4, 2, scaled=True), ""),
        (pr.Voronoi(4, standardize=False), 2, theory.Voronoi(4, 2), ""),
        (pr.Tree(4), 2, theory.Trees(4, 2, False), ""),
        (pr.Tree(1, oblique=True), 2, theory.Trees(1, 2), ""),
        (pr.OptimalTree(3), 1, theory.Intervals(3), "Theorem 7"),
        (pr.OptimalTree(max_depth=1), 2, theory.Trees(2, 2, False), "Theorem 7"),
        (Halves(), 1, theory.Intervals(2), ""),
        (Altered(5), 1, theory.Intervals(5), ""),
    ],
    ids=str,
)
def test_each_rule_has_its_family_and_theorem(rule, d, family, theorem):
    found = guarantee_of(rule, rows(d))
    assert (found.family, found.theorem, found.automatic) == (family, theorem, False)
    saved = json.loads(json.dumps(asdict(found)))
    assert Guarantee(**saved | {"width": tuple(saved["width"])}) == found


def test_an_automatic_count_keeps_its_theorem():
    found = guarantee_of(pr.EqualCount(), rows(1))
    assert (found.theorem, found.automatic) == ("Theorem 1", True)


@pytest.mark.parametrize(
    ("rule", "d", "kind"),
    [(pr.Cubic(), 2, ""), (pr.Cubic(), 1, "intervals"), (pr.Dyadic(), 1, "intervals")],
)
def test_a_width_from_the_data_has_no_theorem(rule, d, kind):
    found = guarantee_of(rule, rows(d))
    assert (found.kind, found.theorem, found.width) == (kind, "", ())
    assert "before the data" in found.reason


def test_one_rescaled_axis_makes_a_scaled_family():
    partition = VoronoiPartition([[0, 0], [1, 1]], scale=[1, 2])
    assert UNKNOWN.guarantee(partition, rows(2).variables, False).family.scaled


def test_a_variation_bound_points_to_the_theory_of_sequences():
    assert "StableSequence" in guarantee_of(pr.Dyadic(variation=5), rows(1)).reason


def test_a_tree_that_is_not_proved_optimal_has_no_theorem():
    found = guarantee_of(pr.OptimalTree(12, time_limit=1e-9), rows(3))
    assert not found.theorem and "not proved" in found.reason


def test_categories():
    levels = Variable("g", "category", ("a", "b", "c"))
    training = training_set(np.arange(60.0)[None] % 3, np.arange(60.0) % 3)
    training = replace(training, variables=(levels,))
    assert guarantee_of(pr.Levels(), training).family == theory.Fixed(4)
    assert guarantee_of(pr.Levels(), training).theorem == "Theorem 1"
    found = guarantee_of(pr.OptimalTree(2), training)
    assert (found.family, found.theorem) == (None, "") and "categories" in found.reason
