"""Split, tune by 10-fold cross-validation, refit, and score on the rows that were set aside."""

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import widefit

rng = np.random.default_rng(0)
X = rng.standard_normal((150, 20))
truth = rng.standard_normal(20) * (rng.random(20) < 0.3)
X_train, X_test, y_train, y_test = train_test_split(
    X, X @ truth + rng.normal(0, 1.5, 150), test_size=50, random_state=0
)

models = {
    "least squares": widefit.OLS(),
    "best subset": widefit.BestSubset(criterion="cv", cv=10),
    "ridge": widefit.RidgeCV(cv=10),
    "lasso": widefit.LassoCV(cv=10),
}
rows = {}
for name, model in models.items():
    predicted = model.fit(X_train, y_train).predict(X_test)  # A tuned model refits itself on all the training rows.
    rows[name] = {
        "RMSE": root_mean_squared_error(y_test, predicted),
        "R2": r2_score(y_test, predicted),
        "MAE": mean_absolute_error(y_test, predicted),
        "L0": np.count_nonzero(model.coef_),
        "L1": np.abs(model.coef_).sum(),
        "L2 squared": model.coef_ @ model.coef_,
    }
print(pd.DataFrame.from_dict(rows, orient="index").round(3))
