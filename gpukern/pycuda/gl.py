"""OpenGL interoperation, which is not supported."""

from gpukern.pycuda._errors import UnsupportedImport, lacks

raise UnsupportedImport(lacks("OpenGL interoperation", "pycuda.gl"))
