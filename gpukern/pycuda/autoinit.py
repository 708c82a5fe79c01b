"""Importing this makes a context current, on the device that `CUDA_DEVICE` names if it is set."""

import gpukern as _gk
from gpukern.pycuda import tools as _tools

__all__ = ["context", "device"]

device = _tools.get_default_device()
if device._device != _gk.current_device():
    _gk.set_device(device._device)  # A notebook's later cells would lose a mere `with` block.
context = device.retain_primary_context()
context.push()
