"""RKC2, which is in kernels/ode/methods/rkc.cuh."""

from gpukern.ode._methods._method import Method


def rkc(name: str) -> Method:
    headers = (("rkc.cuh", ()),)
    return Method("rkc", headers, order=2, degree=3, live_vectors=5, depth=0, is_local=False)
