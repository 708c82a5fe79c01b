"""Turning what a Python loop left in a graph into the array expression that it stands for."""

from gpukern._trace._loops._rerolling import reroll

__all__ = ["reroll"]
