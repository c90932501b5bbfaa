"""The lasso and the elastic net along a path of alphas, for every family. Read from the top down:

    elastic_net, family_net   the estimators, for numbers and for the other families
    net                       what a fit does: make a grid, cross-validate it, choose an alpha
    cross_validation          the folds' losses, and where a default grid ends
    path, fold_path           all folds go down the grid together, a batch of alphas at a time
    pace                      the sizes of those batches and of their working sets
    screening                 choosing a working set, and the optimality (KKT) check on all other features
    problem                   what the above need from a loss and its solver
    exact/                    the solver for squared error
    newton/                   the solver for any likelihood
    inverse_factor            the factor of the active set's Hessian, which both solvers keep up to date
    duplicate_columns         sharing a coefficient among identical features

Where glmnet cycles over coordinates, these solvers move all active coefficients at once. Words:

    alpha, l1_ratio           glmnet's lambda and alpha
    l1, l2                    alpha l1_ratio and alpha (1 - l1_ratio)
    w1, w2                    a feature's weights in the two penalties: its penalty factor, if it is standardised
    beta                      coefficients of standardised features; `coef` is in the caller's units
    eta                       the linear predictor, with one row (an output) for each of more than two classes
    gradient                  a column's product with the residual
    slope                     the gradient less the penalty's derivative, which is zero at the optimum
    active set                the coefficients that may be non-zero, each held to a sign
    working set               those and the likeliest to join, like glmnet's strong set
"""
