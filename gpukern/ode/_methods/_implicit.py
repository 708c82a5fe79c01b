"""The implicit one-step methods, whose numbers are in their headers."""

from gpukern.ode._methods._method import Method


def rodas(name: str) -> Method:
    return Method(
        namespace="rodas",
        headers=(("rodas.cuh", ()),),
        order=5,
        degree=4,
        live_vectors=10,
        depth=9,
        is_implicit=True,
    )
