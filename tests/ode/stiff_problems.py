"""Problems that the tests of the implicit methods share."""

import numpy as np

import gpukern as gk

IMPLICIT = ["Rodas5P", "Radau"]

# One source, so few compiles, for many problems of three components. Its Jacobian is differenced.
TRIO = """
__device__ void rhs(double t, const %(T)s *state, %(T)s *dy, int which, double a) {
    const %(T)s x = state[0], y = state[1], z = state[2];
    auto give = [&](%(T)s p, %(T)s q, %(T)s r) { dy[0] = p, dy[1] = q, dy[2] = r; };
    const double bell = 1 / (1 + t * t), wave = 2 * t * bell, slope = 2 * bell * (2 * bell - 1);
    const %(T)s slow = 0.04 * x - 1e4 * y * z, fast = 3e7 * y * y;
    switch (which) {
    case 0: return give(-2 * t * x * x, y * x, -z * z);
    case 1: return give(-slow, slow - fast, fast);
    case 2: return give(77.27 * (y + x * (1 - 8.375e-6 * x - y)), (z - (1 + x) * y) / 77.27,
                        0.161 * (x - z));
    case 3: return give(y, a * ((1 - x * x) * y - x), 0);
    case 4: return give(slope - a * (x - wave), 0, 0);
    case 5: return give(1 - sqrt(x), 0, -z);
    case 6: return give(1 - sqrt(fabs(x - a)), 0, -z);
    case 7: return give(x * x, 0, 0);
    case 8: return give(1, t <= a ? 1 : NAN, 0);
    case 9: return give(-a * x * sqrt(x), 0, 0);
    case 10: return give(a * x, 0, 0);
    case 11: return give(0, 0, 1e-3 * a / (1 + a * a * (t - 5) * (t - 5)) - 1e4 * z);
    // These are for a mass matrix whose last row is 0.
    case 12: return give(-slow, slow - fast, x + y + z - 1);
    case 13: return give(0, 0, z - wave);
    case 14: return give(-x, z, z * z * z + z - 2 * x);
    case 15: return give(-x, 0, z * z + a);
    case 16: return give(y, z, x - wave);
    case 17: return give(-x, 0, z * z * z * z * z * z * z * z * z - a + 1e-9 * z);
    case 18: return give(z, 0, z - (t < a ? 1 : -2));
    case 19: return give(-x, 0, z * z - 1 + t);
    case 20: return give(-2 * t * z, y * x, z - x * x);
    // A rectifier; the second has no capacitor before its diode, and so needs that mass matrix.
    case 21: return give(1e4 * (a * sin(6 * t) - x - 1e-11 * expm1(40 * (x - y))),
                         1e-10 * expm1(40 * (x - y)) - y, 0);
    case 22: return give(0, 1e-10 * expm1(40 * (z - y)) - y,
                         a * sin(6 * t) - z - 1e-11 * expm1(40 * (z - y)));
    // An enzyme y binds its substrate x, and the complex z gives it back.
    case 23: return give(z - a * x * y, 2 * z - a * x * y, a * x * y - 2 * z);
    // The same uptake after Michaelis and Menten; a growing oscillation; and sticky friction.
    case 24: return give(-x / (a + x), x / (a + x) - 100 * y, 100 * y);
    case 25: return give(x / 4 + y, y / 4 - x, -a * z);
    case 26: return give(y, -x - tanh(a * (y - 1)) * (1 + 0.5 / (1 + (y - 1) * (y - 1))), 0);
    }
}"""
SMOOTH, ROBERTSON, OREGONATOR, VAN_DER_POL, FOLLOWER, TANK, CUSP, BLOW_UP, WALL = range(9)
FADING, GROWTH, PULSE = range(9, 12)
ROBERTSON_DAE, TIED, CUBIC, NO_ROOT, INDEX_3, STEEP, JUMP, FOLD, SMOOTH_DAE = range(12, 21)
RECTIFIER, RECTIFIER_DAE, ENZYME, UPTAKE, SPIRAL, FRICTION = range(21, 27)


def wave(t):
    return 2 * t / (1 + t * t)


def smooth_solution(t):
    """Of SMOOTH from (1, 1, 1) at t = 0."""
    return np.array([1 / (1 + t**2), np.exp(np.arctan(t)), 1 / (1 + t)])


def solve_trio(which, span, y0, method, a=0.0, **options):
    return gk.ode.solve_ivp(TRIO, span, y0, method, args=(which, a), dense_output=True, **options)


def assert_close(actual, expected, rtol=0.0, atol=0.0):
    np.testing.assert_allclose(actual, expected, rtol, atol, equal_nan=False)


def robertson(t, y, p=1):
    a, b, c = 0.04 * p * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] * y[1]
    return [b - a, a - b - c, c]


def hires(t, y, p=1):
    binding = 280 * p * y[5] * y[7]
    return [
        -1.71 * y[0] + 0.43 * y[1] + 8.32 * y[2] + 0.0007,
        1.71 * y[0] - 8.75 * y[1],
        -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4],
        8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3],
        -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6],
        -binding + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6],
        binding - 1.81 * y[6],
        1.81 * y[6] - binding,
    ]


# Verwer (1994): rate constant, reactants, products. Species count from 1.
REACTIONS = [
    (0.35, [1], [2, 3]), (26.6, [2, 4], [1]), (12300, [5, 2], [1, 6]), (8.6e-4, [7], [5, 5, 8]),
    (8.2e-4, [7], [8]), (15000, [7, 6], [5, 8]), (1.3e-4, [9], [5, 8, 10]), (24000, [9, 6], [11]),
    (16500, [11, 2], [1, 10, 12]), (9000, [11, 1], [13]), (0.022, [13], [1, 11]),
    (12000, [10, 2], [1, 14]), (1.88, [14], [5, 7]), (16300, [1, 6], [15]), (4.8e6, [3], [4]),
    (3.5e-4, [4], [16]), (0.0175, [4], [3]), (1e8, [16], [6, 6]), (4.44e11, [16], [3]),
    (1240, [17, 6], [5, 18]), (2.1, [19], [2]), (5.78, [19], [1, 3]), (0.0474, [1, 4], [19]),
    (1780, [19, 1], [20]), (3.12, [20], [1, 19]),
]  # fmt: skip


def pollution(t, y, p=1):
    dy = [0] * 20
    for number, (constant, reactants, products) in enumerate(REACTIONS):
        rate = constant * p if number == 0 else constant
        for species in reactants:
            rate = rate * y[species - 1]
        for species in reactants:
            dy[species - 1] -= rate
        for species in products:
            dy[species - 1] += rate
    return dy


# The end time, the start and the end, from the Bari Test Set for IVP Solvers.
PUBLISHED = {
    "Robertson": (
        1e11, [1.0, 0, 0], [2.083340149701255e-8, 8.333360770334713e-14, 0.999999979166505]
    ),
    "Oregonator": (360, [1.0, 2, 3], [1.000814870318523, 1228.178521549917, 132.0554942846706]),
    "van der Pol": (2, [2.0, 0, 0], [1.706167732170483, -0.8928097010247975, 0]),
    "HIRES": (
        321.8122,
        [1.0, 0, 0, 0, 0, 0, 0, 0.0057],
        [0.7371312573325668e-3, 0.1442485726316185e-3, 0.5888729740967575e-4, 1.175651343283149e-3,
         2.386356198831331e-3, 6.238968252742796e-3, 2.849998395185769e-3, 2.850001604814231e-3],
    ),
    "pollution": (
        60,
        [0, 0.2, 0, 0.04, 0, 0, 0.1, 0.3, 0.01, 0, 0, 0, 0, 0, 0, 0, 0.007, 0, 0, 0],
        [5.646255480022769e-2, 0.1342484130422339, 4.139734331099427e-9, 5.523140207484359e-3,
         2.018977262302196e-7, 1.464541863493966e-7, 7.784249118997964e-2, 0.3245075353396018,
         7.494013383880406e-3, 1.622293157301561e-8, 1.135863833257075e-8, 2.230505975721359e-3,
         2.087162882798630e-4, 1.396921016840158e-5, 8.964884856898295e-3, 4.352846369330103e-18,
         6.899219696263405e-3, 1.007803037365946e-4, 1.772146513969984e-6, 5.682943292316392e-5],
    ),
}  # fmt: skip
