"""Stores scikit-survival's scores of a fixed risk on the data of nets.txt. It needs scikit-survival, not widefit.

python survival_metrics.py > survival_metrics.txt
"""

from pathlib import Path

import numpy as np
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.metrics import concordance_index_censored, integrated_brier_score
from sksurv.util import Surv

stored = dict(line.split(" ", 1) for line in Path(__file__).with_name("nets.txt").read_text().splitlines())
time, event = np.array(stored["cox"].split(), float).reshape(2, -1)
risk = np.round(np.array(stored["X"].split(), float)[: len(time)] / 3, 1)  # Some risks are tied too.
times = np.linspace(*np.quantile(time, [0.1, 0.9]), 50)
curves = np.array([curve(times) for curve in BreslowEstimator().fit(risk, event > 0, time).get_survival_function(risk)])
# It weights an event by the chance of being uncensored after its time, and not just before. The two are the same once
# each event is moved a hair ahead of the censorings that it is tied with.
y = Surv.from_arrays(event > 0, time - 1e-9 * event)
print("risk", *risk)
print("c_index", concordance_index_censored(event > 0, time, risk)[0])
print("integrated_brier", integrated_brier_score(y, y, curves, times))
