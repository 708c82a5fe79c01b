"""What IPython and Jupyter need: the magic, and printf in cells."""

from gpukern._notebook._magic import load as load
