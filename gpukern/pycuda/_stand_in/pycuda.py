"""`import pycuda` finds this in a child process, which inherits the path but not install()."""

import sys

from gpukern.pycuda import install

del sys.modules["pycuda"]
install()
