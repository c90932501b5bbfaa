"""Simulation studies, where the truth is known."""
