"""Patterns, and their bands, sites and colours."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpukern.ode._patterns import Band, Pattern, Sites, band_of, colouring_of, sites_of


def pattern_of(matrix):
    matrix = sp.coo_array(matrix)
    matrix.eliminate_zeros()
    return Pattern.of_entries(matrix.shape[0], matrix.row, matrix.col)


def as_array(pattern):
    return sp.csr_array((np.ones(pattern.entries), pattern.columns, pattern.starts)).toarray() != 0


def line(n):
    return sp.diags([1.0] * 3, [-1, 0, 1], (n, n))


def ring(n):
    return sp.diags([1.0] * 5, [1 - n, -1, 0, 1, n - 1], (n, n))


def concatenated(grid, fields):
    return sp.kron(sp.eye(fields), grid) + sp.kron(np.ones((fields, fields)), sp.eye(grid.shape[0]))


def interleaved(grid, fields):
    return sp.kron(grid, sp.eye(fields)) + sp.kron(sp.eye(grid.shape[0]), np.ones((fields, fields)))


def scattered(n):
    rows, columns = np.random.default_rng(0).integers(n, size=(2, 4 * n))
    return sp.coo_array((np.ones(4 * n), (rows, columns)), (n, n))


def test_entries_are_sorted_and_joined_by_the_diagonal():
    pattern = Pattern.of_entries(3, [2, 0, 2, 0], [0, 2, 0, 1])
    assert pattern.starts.tolist() == [0, 3, 4, 6]
    assert pattern.columns.tolist() == [0, 1, 2, 1, 0, 2]
    assert {pattern: 1}[Pattern.of_entries(3, [0, 0, 2], [1, 2, 0])] == 1
    assert pattern != Pattern.of_entries(3, [0, 0, 2], [1, 2, 1])


@pytest.mark.parametrize(("lower", "upper"), [(0, 0), (1, 2), (3, 3), (0, 10**12)])
def test_a_banded_pattern_has_those_diagonals(lower, upper):
    offsets = np.arange(7) - np.arange(7)[:, None]
    assert Pattern.banded(7, lower, upper) == pattern_of((offsets >= -lower) & (offsets <= upper))
    around = (offsets % 7 <= upper) | (-offsets % 7 <= lower)
    assert Pattern.banded(7, lower, upper, is_periodic=True) == pattern_of(around)


def test_a_complex_entry_is_four_real_ones():
    pattern = pattern_of(scattered(9))
    assert pattern.of_parts() == pattern_of(np.kron(as_array(pattern), np.ones((2, 2))))


def test_a_huge_pattern_is_refused_before_it_is_made():
    with pytest.raises(ValueError, match="1,000,000,000,000 entries"):
        Pattern(10**6).rows()
    assert Pattern(10**6).of_parts() == Pattern.banded(2 * 10**6, 10**7, 10**7)


@pytest.mark.parametrize(
    ("matrix", "band"),
    [
        (line(50), Band(1, 1, False, Sites(1, 50, 1))),
        (ring(5000), Band(1, 1, True, Sites(1, 5000, 1))),
        (sp.eye(61, k=-3), Band(3, 0, False, Sites(1, 61, 1))),
        (interleaved(line(500), 2), Band(2, 2, False, Sites(1, 1000, 1))),
        (concatenated(line(500), 2), Band(2, 2, False, Sites(2, 500, 1))),
        (concatenated(ring(3000), 3), Band(3, 3, True, Sites(3, 3000, 1))),
        (np.ones((6, 6)), Band(5, 5, False, Sites(1, 6, 1))),
    ],
)
def test_the_narrowest_band_is_found(matrix, band):
    assert band_of(pattern_of(matrix)) == band


def test_a_band_holds_every_entry_even_one_that_no_sample_has():
    matrix = sp.lil_array(concatenated(line(5000), 2))
    matrix[4321, 4328] = 1
    assert band_of(pattern_of(matrix)) == Band(2, 14, False, Sites(2, 5000, 1))


def test_complex_fields_are_interleaved_whole():
    pattern = pattern_of(concatenated(line(100), 2)).of_parts()
    assert band_of(pattern, 2) == Band(5, 5, False, Sites(2, 100, 2))
    assert sites_of(pattern, 2) == Sites(2, 100, 2)


SQUARE = sp.kronsum(ring(64), ring(64))


@pytest.mark.parametrize(
    ("matrix", "sites"),
    [
        (line(960), Sites(1, 960, 1)),
        (SQUARE, Sites(1, 4096, 1)),
        (concatenated(SQUARE, 2), Sites(2, 4096, 1)),
        (concatenated(SQUARE, 4), Sites(4, 4096, 1)),
        (concatenated(sp.kronsum(ring(24), ring(24)), 2), Sites(2, 576, 1)),
        (concatenated(sp.kronsum(line(32), line(32)), 3), Sites(3, 1024, 1)),
        (interleaved(sp.kronsum(ring(24), ring(24)), 2), Sites(1, 576, 2)),
        (interleaved(SQUARE, 3), Sites(1, 4096, 3)),
        (interleaved(line(500), 2), Sites(1, 500, 2)),
        (interleaved(scattered(900), 5), Sites(1, 900, 5)),
        (concatenated(sp.eye(960), 2), Sites(2, 960, 1)),
        (interleaved(sp.eye(960), 2), Sites(1, 960, 2)),
    ],
)
def test_sites_are_the_unknowns_that_react(matrix, sites):
    assert sites_of(pattern_of(matrix)) == sites


@pytest.mark.parametrize(
    ("matrix", "most"),
    [
        (sp.eye(5), 1),
        (line(100), 3),
        (ring(100), 4),
        (np.ones((7, 7)), 7),
        (sp.diags([1.0] * 41, range(-20, 21), (3000, 3000)), 41),
        (concatenated(sp.kronsum(ring(128), ring(128)), 2), 13),
        (scattered(3000), 20),
    ],
)
def test_no_row_has_two_columns_of_one_colour(matrix, most):
    pattern = pattern_of(matrix)
    colours = colouring_of(pattern)
    assert len(set(zip(pattern.rows(), colours[pattern.columns], strict=True))) == pattern.entries
    assert colours.min() == 0
    assert colours.max() < most
