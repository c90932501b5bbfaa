"""`python -m widefit`."""

from widefit.cli import app

app(prog_name="widefit")
