"""How solutions appear in a notebook."""

from xml.etree import ElementTree

import numpy as np
import pytest
from ode.problems import BLOW_UP, PAIR, VAN_DER_POL

import gpukern as gk


def page(obj):
    return ElementTree.fromstring(obj._repr_html_())


def text(obj):
    return " ".join(page(obj).itertext())


def rows(obj):
    return [["".join(cell.itertext()) for cell in row] for row in page(obj).iter("tr")]


@pytest.mark.parametrize("place", [np.asarray, gk.asarray])
def test_a_solution_shows_its_steps_and_error(device, place):
    sol = gk.ode.solve_ivp(
        PAIR, (0, 9), place([2.0, 0]), args=(VAN_DER_POL, 3.0), global_error=True
    )
    facts, accepted = dict(rows(sol)), sol.steps.accepted
    assert facts["steps"] == f"{sum(accepted)} accepted, {sum(~accepted)} rejected"
    largest = float(facts["largest global error"].split()[0])
    assert largest == pytest.approx(abs(np.asarray(sol.global_error)).max(), rel=0.01)


def test_a_failed_solution_shows_why(device):
    sol = gk.ode.solve_ivp(PAIR, (0, 2), [0.0, 1], t_eval=[2], args=(BLOW_UP, 0.0))
    assert "Failed" in text(sol)
    assert sol.message in text(sol)
    assert dict(rows(sol))["t"] == "none"


def test_an_ensemble_explains_its_first_failures(device):
    y0 = np.array([[0, 0.1]] + [[0, 1.0]] * 5)
    ensemble = gk.ode.solve_ensemble(PAIR, (0, 2), y0, args=(BLOW_UP, 0.0))
    assert "of 6 members: 5 failed" in text(ensemble)
    explained = {name: why for name, why in rows(ensemble) if name.startswith("member")}
    assert explained == {f"member {i}": ensemble.explain(i) for i in (1, 2, 3)}
