"""The elastic net under squared error, solved to rounding.

`least_squares` poses it, and `iteration` solves it on an `active_set`, or `dual` where that would be too large.
"""
