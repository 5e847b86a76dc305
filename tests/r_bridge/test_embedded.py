"""Objects that cross between Python and the R inside it."""

import dataclasses
import gc
import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rpy2 import robjects
from rpy2.robjects import numpy2ri, pandas2ri

import partreg as pr
import r_bridge
from r_bridge import wire

r = robjects.r
RELEASED = Path(__file__).with_name("testthat") / "fixtures" / "version-0.2.0.rds"


@pytest.fixture(scope="module", autouse=True)
def attached():
    r_bridge.attach()
    yield
    r("detach('package:partreg')")


MIXED = """data.frame(
    real = c(1.5, NA, 3), whole = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE),
    level = factor(c("b", NA, "\\u00e9"), c("\\u00e9", "b")), text = c("NA", NA, "c"),
    rank = ordered(c(2, NA, 1)), day = as.Date("1969-12-30") + c(0, NA, 9),
    time = as.POSIXct("2021-07-01 12:00", tz = "Europe/Paris") + c(0.25, NA, 60),
    span = as.difftime(c(1, NA, 90), units = "secs"), row.names = c("u", "v", "w")
)"""


def test_an_r_frame_keeps_its_types_and_gaps():
    frame = r_bridge.to_python(r(MIXED))
    assert frame.loc["v"].isna().all() and frame.drop("v").notna().all(axis=None)
    assert frame.loc["u"].tolist() == [
        *(1.5, 1, True, "b", "NA", "2"),
        pd.Timestamp("1969-12-30"),
        pd.Timestamp("2021-07-01 12:00:00.25", tz="Europe/Paris"),
        pd.Timedelta(seconds=1),
    ]
    assert list(frame["level"].cat.categories) == ["é", "b"]
    assert r.identical(r_bridge.to_r(frame), r(MIXED))[0]


def test_python_fits_and_predicts_from_an_r_frame():
    air = r("airquality")
    res = pr.fit("Ozone ~ Temp", air, partition=pr.Edges([80]))
    expected = r("with(airquality, tapply(Ozone, Temp > 80, mean, na.rm = TRUE))")
    np.testing.assert_allclose(res.params, expected)
    assert res.nobs == 116 and len(res.predict(air)) == 153


def test_only_a_models_columns_cross(monkeypatch):
    crossed, decode = [], wire._decode_column

    def counting(message):
        crossed.append(len(message[1]))
        return decode(message)

    monkeypatch.setattr(wire, "_decode_column", counting)
    res = pr.fit("Ozone ~ np.log(Temp)", r("airquality"), controls="Wind", cluster="Month")
    assert crossed.count(153) == 4
    predicted = r.predict(r_bridge.to_r(res), r("airquality"))
    assert crossed.count(153) == 4 + 2
    np.testing.assert_array_equal(predicted, res.predict(r_bridge.to_python(r("airquality"))))
    crossed.clear()
    r("fit <- partreg(Ozone ~ Temp, airquality); summary(fit); fitted(fit); AIC(fit); rm(fit)")
    assert crossed.count(153) == 2


def test_fits_cross_in_both_directions():
    cars = r_bridge.to_python(r("cars"))
    res = pr.fit("dist ~ np.log(speed)", cars, partition=pr.EqualCount(3), degree=1)
    in_r = r_bridge.to_r(res)
    np.testing.assert_array_equal(r.predict(in_r, r("cars")), res.predict(cars))
    assert r_bridge.to_python(in_r) is res
    from_r = r_bridge.to_python(r("partreg(dist ~ log(speed), cars, equal_count(3), degree = 1)"))
    np.testing.assert_allclose(from_r.cov_params(), res.cov_params(), atol=1e-9)


def test_a_shuffled_frame_keeps_its_order():
    cars = r_bridge.to_python(r("cars")).iloc[::-1]
    res = pr.fit("dist ~ speed", cars, partition=pr.EqualCount(3))
    fit = r_bridge.to_r(res)
    np.testing.assert_array_equal(r.residuals(fit), res.resid)
    augmented = r("generics::augment")(fit, r_bridge.to_r(cars))
    np.testing.assert_allclose(augmented.rx2(".resid"), res.resid)


def test_a_fit_from_python_survives_serialisation():
    res = pr.fit("mpg ~ wt", r("mtcars"), partition=pr.EqualCount(2), by="am")
    saved = r.serialize(r_bridge.to_r(res), robjects.NULL)
    gc.collect()
    r("gc()")
    revived = r_bridge.to_python(r.unserialize(saved))
    assert revived is not res
    pd.testing.assert_frame_equal(revived.cells, res.cells)
    fitted = r.fitted(r_bridge.to_r(res[1]))
    assert list(fitted.names) == list(res[1].fittedvalues.index)


def test_sequences_cross_in_both_directions():
    sequence = pr.StableSequence.lipschitz(2.0).update([0.1, 0.4, 0.9], [0.0, 0.5, 1.0])
    longer = r_bridge.to_python(r.update(r_bridge.to_r(sequence), 0.6, 0.7))
    pd.testing.assert_frame_equal(longer.cells, sequence.update(0.6, 0.7).cells)


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="expected an R fit"):
        r_bridge.to_python(r("1:3"))
    with pytest.raises(TypeError, match="expected a fit"):
        r_bridge.to_r([1])
    with pytest.raises(ValueError, match="Python function"):
        r_bridge.to_r(pr.StableSequence(lambda i: i))


def test_the_users_converters_change_nothing():
    code = "coef(partreg(Ozone ~ Temp, airquality, k_threshold(40, function(y) y^0)))"
    expected, air = list(r(code)), r("airquality")
    with (robjects.default_converter + numpy2ri.converter + pandas2ri.converter).context():
        assert list(r(code)) == expected
        assert r_bridge.to_python(r_bridge.to_r(pr.fit("Ozone ~ Temp", air))).nobs == 116


def fits_alive():
    gc.collect()
    return sum(type(value) is pr.PartitionResults for value in gc.get_objects())


def test_python_lets_go_of_fits_that_r_has_collected():
    gc.collect()  # Earlier tests' R objects are free only once Python has dropped them.
    r("gc(); kept <- partreg(dist ~ speed, cars)")
    before = fits_alive()
    r("more <- lapply(1:3, function(k) partreg(dist ~ speed, cars, equal_count(k)))")
    assert fits_alive() == before + 3
    r("rm(more); gc(); cells(kept); rm(kept)")
    assert fits_alive() == before


def test_a_loop_of_large_fits_does_not_pile_up():
    before = fits_alive()
    r("""local({
        data <- data.frame(x = runif(2e6), y = runif(2e6))
        for (i in 1:40) fit <- partreg(y ~ x, data, edges(0.5))
    })""")
    assert fits_alive() - before <= 20


def test_r_has_every_rule_and_option_with_the_same_default():
    def defaults(name):
        listed = r("function(f) vapply(as.list(formals(f)), deparse1, '')")(name)
        return dict(listed.items())

    def same(ours, theirs):
        spelt = {"None": "NULL", "()": "numeric()", "True": "TRUE", "False": "FALSE"}
        return spelt.get(repr(ours), repr(ours).replace("'", '"')) == theirs

    rules = [v for v in vars(pr).values() if isinstance(v, type) and issubclass(v, pr.Rule)]
    for rule in filter(dataclasses.is_dataclass, rules):
        name = re.sub("(?<=.)([A-Z])", r"_\1", rule.__name__).lower()
        found = defaults("level_cells" if name == "levels" else name)
        assert list(found) == [field.name for field in dataclasses.fields(rule)]
        for field in dataclasses.fields(rule):
            assert field.default is dataclasses.MISSING or same(field.default, found[field.name])
    found = defaults("partreg")
    for option in list(inspect.signature(pr.PartitionRegression).parameters.values())[2:]:
        assert option.name == "missing" or same(option.default, found[option.name])


# The option that sets each rule's size, and a size that it would not choose.
OTHER_SIZES = {
    pr.EqualCount: ("cells", 3),
    pr.KSpacing: ("k", 200),
    pr.KThreshold: ("k", 200),
    pr.Dyadic: ("level", 1),
    pr.Gessaman: ("cells", 2),
    pr.Cubic: ("width", 300.0),
    pr.Voronoi: ("cells", 3),
    pr.Tree: ("leaves", 2),
}


def test_old_fits_keep_their_cells_when_the_automatic_sizes_change(monkeypatch):
    def changed(choose, option, size):
        def choose_otherwise(rule, training):
            if getattr(rule, option) is None and getattr(rule, "max_depth", None) is None:
                unbounded = {"variation": None} if isinstance(rule, pr.Dyadic) else {}
                rule = dataclasses.replace(rule, **{option: size}, **unbounded)
            return choose(rule, training)

        return choose_otherwise

    for rule, other in OTHER_SIZES.items():
        monkeypatch.setattr(rule, "choose", changed(rule.choose, *other))
    assert len(r("coef(partreg(waiting ~ eruptions, faithful))")) == 3
    differing = r("""function(file) {
        released <- readRDS(file)
        corrected <- c("labelled", "difftime", "singletons", "by_absorb")
        # A group's fit goes first, so that the fit that it shares its rows with must start again.
        Filter(function(name) {
            fit <- released$fits[[name]]
            given <- released$answers[[name]]
            same <- function(a, b) isTRUE(all.equal(a, b, tolerance = 1e-7))
            !same(predict(fit, type = "cell"), given$cell) || !same(residuals(fit), given$residuals)
        }, setdiff(c("one_group", names(released$fits)), corrected))
    }""")
    assert list(differing(str(RELEASED))) == []
