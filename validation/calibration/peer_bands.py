"""Other packages' 95% bands for y ~ x, as frames with x, lower and upper."""

import numpy as np
import pandas as pd

from validation.calibration.claims import Comparison
from validation.calibration.outputs import LEVELS
from validation.peers import quietly

# The largest studentised error over draws from the posterior, as in Ruppert, Wand and Carroll.
_MGCV = """
function(x, y) {
  fit <- mgcv::gam(y ~ s(x, k = min(20, length(unique(x)) - 1)), method = "REML")
  grid <- unique(quantile(x, seq(0.01, 0.99, length.out = 200), names = FALSE))
  rows <- predict(fit, data.frame(x = grid), type = "lpmatrix")
  covariance <- vcov(fit, unconditional = TRUE)
  se <- sqrt(rowSums((rows %*% covariance) * rows))
  set.seed(0)
  errors <- rows %*% t(mgcv::rmvn(2000, numeric(ncol(rows)), covariance))
  margin <- se * quantile(apply(abs(errors) / se, 2, max), 0.95)
  c(grid, rows %*% coef(fit) - margin, rows %*% coef(fit) + margin)
}
"""


def binsreg_band(data):
    """Return binsreg's default band, or None if ties in x leave it without one."""
    from binsreg import binsreg

    for masspoints in ("on", "off"):
        try:
            found = quietly(
                binsreg, "y", "x", data=data, cb=True, simsseed=0, masspoints=masspoints
            )
        except (ValueError, IndexError):
            continue
        if (band := found.data_plot[0].cb) is not None:
            return band.dropna(subset="cb_l").rename(columns={"cb_l": "lower", "cb_r": "upper"})
    return None


def mgcv_band(data):
    """Return the simultaneous band of a penalised spline."""
    from rpy2 import robjects

    found = list(robjects.r(_MGCV)(robjects.FloatVector(data.x), robjects.FloatVector(data.y)))
    size = len(found) // 3
    return pd.DataFrame({"x": found[:size], "lower": found[size:-size], "upper": found[-size:]})


def _central_width(band, x):
    """Return a band's median width over the central 95% of the rows."""
    if band is None:
        return np.nan
    return np.median(np.interp(np.quantile(x, LEVELS), band.x, band.upper - band.lower))


def width_over(peer, trial):
    bands = trial.results.conf_band(), peer(trial.data)
    return Comparison(*(_central_width(band, trial.data.x) for band in bands))
