"""The statements that programs.py builds right-hand sides from. Its Blanks fills the braces.

Nothing here may jump at a value that rounding decides. So each comparison is with a random
threshold, and no root, logarithm or angle is taken of what may be exactly zero.
"""


def _assigning(text):
    return [f"{{x}} = {line.strip()}" for line in text.strip().splitlines()]


def _blocks(text):
    return [block.strip("\n") for block in text.strip().split("\n\n")]


ELEMENTWISE = _assigning("""
    {a} + {b}
    {b} - {a}
    {a} * {b}
    {a} * {b} + {p} * {table}
    {a} / (1 + abs({b}) ** 2)
    {p} * {a} - {a} ** 3 / 6
    1j * {a} + {c} * {b}
    ({c} + {c}j) * {a}
    -{a}.conj() * t
    ({a}.real ** 2 + {a}.imag ** 2) * {b}
    (abs({a}) + {positive}) ** {c}
    (abs({a}) + 1) ** -2
    {positive} ** {a}
    np.{smooth}({a})
    np.{smooth}({a} * {p}) * {b}
    np.exp(1j * {a}.real)
    np.{of_positive}(abs({a}) + {positive})
    np.{of_two_reals}({a}.real, {b}.real + {c})
    np.{stepped}({a}.real * 3 + {c})
    ({a}.real + {c}) % {positive}
    np.angle({a} + ({c} + {c}j))
    np.sinc({a}.real)
    np.polyval([{c}, {p}, {s}], {a})
    np.where({a}.real > {c}, {a}, {b})
    np.where({mask}, {c}, {a})
    np.where(({a}.real > {c}) & ~np.greater({b}.real, {c}), 1, -{a})
    np.where({a}.real > {positive}, np.log({a}.real), 0)
    ({a}.real < {c}) * {b} + np.heaviside({a}.real - {c}, 0.5)
    np.clip({a}.real, -{positive}, {positive})
    np.select([{a}.real < {c}, {a}.real > {c}], [{b}, {a} * 2], {c})
    np.piecewise({a}.real, [{a}.real < {c}], [np.cos, lambda u: u * {c}])
    np.nan_to_num(np.sqrt({a}.real + {c}))
    helper({a}, {p})
""")

SCALARS = _assigning("""
    {a}[{element}]
    {s} * {s2} - {p}
    {s} / (2 + abs({s2})) + t
    math.{smooth_math}({s}.real) * {s2}
    math.sqrt(abs({s}) + {positive}) + math.log(1 + t)
    math.atan2({s}.real, {c}) + math.hypot({s2}.real, t)
    cmath.exp(1j * {s}.real) * {s2}
    complex({s}.real, t) * float({s2}.real)
    max({s}.real, {s2}.real, {c}) - min(0, {s}.real)
    max({v}.real) + min(u.real for u in {v}[:5])
    sum({v}) / len({v})
    sum(u * u for u in {v}[:6])
    int(3 * {s}.real + {c}) * {c} + math.floor(t + {c}) + round({s2}.real + {c})
    {v}[int(abs({s}) * 5 + {positive}) % len({v})]
    np.array([{s}, {c}, {s2} * t, {p}])
    np.array([[{s}, 1], [{p}, {s2}]])
""")

MOVES = _assigning("""
    {a}[{slices}]
    {a}[{slices}]
    {a}.T
    {a}.conj()
    {a}.real
    {a}.ravel()
    {a}.reshape({other_shape})
    {a}.reshape({other_shape})
    {a}.reshape({other_shape}, order="F")
    np.moveaxis({a}, {axis}, 0)
    np.flip({a}, {axis})
    {v}[1:] - {v}[:-1]
    {v}[:8, None] * {w}[None, -6:]
    {a}[{indices}]
    {a}[{mask}]
    np.take({a}, [0, -1, 0], {axis})
    np.roll({a}, {shift})
    np.roll({a}, {shift}, {axis}) + np.roll({a}, {shift}, {axis}) - 2 * {a}
    np.diff({a}, axis={axis})
    np.diff({a}, 2, {axis}, prepend={s}, append=0)
    np.gradient({a}, {positive}, axis={axis}, edge_order={one_or_two})
    np.pad({a}, ({small}, {small}), {mode})
    np.pad({a}, {one_or_two}, constant_values=({c}, {s}.real))
    np.convolve({v}, [{c}, {p}, {c}], {overlap})
    np.convolve({v}, {w}[:20], {overlap}) / 4
    np.concatenate([{a}, {a} * {b}], {axis})
    np.concatenate([[{c}], {v}, [{s}], {w}])
    np.stack([{a}, {table}], {axis})
    np.{stacking}([{a}, -{a}])
    np.r_[{s}, {v}, 0]
    np.append({v}[1:], {s})
    np.insert({a}, 1, {c}, {axis})
    np.delete({a}, 0, {axis})
    np.array_split({a}, 2, {axis})[1]
    np.tile({a}, 2)
    np.repeat({a}, 2, {axis})
    np.outer({v}[:9], {w}[:7])
    np.subtract.outer({v}[:8], {v}[:8])
    np.diag({v}[:6], {small} - 1)
    np.diagonal({m})
    np.triu({m}, 1) - np.tril({m})
""")

REDUCTIONS = _assigning("""
    np.mean({a})
    {a} - {a}.mean({axis}, keepdims=True)
    {a}.sum({axis}) / 4
    np.sum({a} * {b}) / {a}.size
    np.prod(1 + {a} / {a}.size, {axis})
    {a}.real.max() - np.min({a}.real, {axis})
    abs({a}).max({axis}, keepdims=True) * {a}
    np.linalg.norm({a} + {c}) / 4
    np.linalg.norm({a} + {c}, 1, {axis}) / 4
    np.var({a}, {axis}) + np.std({a} + {table})
    np.average({a}, weights=abs({table}) + 1)
    np.trapezoid({a}, dx=0.1, axis={axis})
    np.cumsum({a}, {axis}) / 4
    np.maximum.accumulate({a}.real, {axis})
    np.trace({m})
    ({a}.real > {c}).any({axis}) * {c} + np.all({a}.real < {c}) * {s}
    np.count_nonzero({a}.real > {c}) / {a}.size
    {a}[{a}.real > {c}].sum() / {a}.size
    {v}[np.argmax(({v} + {table}).real)]
""")

PRODUCTS = _assigning("""
    {matrix} @ {a}
    {v} @ {matrix}.T
    {sparse} @ {a}
    ({sparse} + np.cos(t) * {sparse}) @ {v}
    {m}.T @ {m} / len({m})
    np.vdot({a}, {a} * {b}) / {a}.size
    np.einsum("ij,ij->j", {m}, {table}) / len({m})
    np.cross({v}[:3], {w}[-3:])
    np.fft.fft({v}, {fft_length}) / 8
    np.fft.ifft(np.fft.fft({v}, {fft_length}) * {p})
    np.fft.irfft(np.fft.rfft({v}.real, {fft_length}) ** 2) / 8
    np.fft.fft2({m}, (4, 6)) / 4
""")

# These give the arrays that may be written to, as may all views of them.
NEW_ARRAYS = _assigning("""
    {a}.copy()
    {a}.copy()
    np.zeros({a}.shape, {a}.dtype)
    np.ones({a}.shape, y.dtype)
    np.full({a}.shape, {s})
    {table}.copy()
""")

UPDATES = _blocks("""
{own} {update} {b}

{own}[{slices}] = {s}

{own}[{same_slices}] {update} ({own} * {b})[{same_slices}]

{own}[1:] = {own}[:-1]

{own}[::-1] += {own}

{own}[{element}] {update} {s}

{own}[0], {own}[-1] = {own}[-1], {own}[0]

{own}.real *= {c}

{own}[{indices}] = {s}

{own}[{indices}] += {p}

{own}[{mask}] *= {c}

{own}[{own}.real < {c}] = 0

chosen = {own}.real > {c}
{own}[chosen] {update} np.sin(({own} + {b})[chosen])

{own}[np.where({own}.real > {c})] = {s}

np.add.at({own}, [0, -1, 0], {s})

np.fill_diagonal({own}, {s})

np.multiply({own}, {b}, out={own}, where={own}.real > {c})

{x} = {own}[{slices}]

{x} = {own}.T

{x} = {own}.reshape({other_shape})
""")

LOOPS = _blocks("""
{x} = np.zeros(len({v}), {v}.dtype)
for i in range(len({v})):
    {x}[i] = {v}[i - 1] - {p} * {v}[i] + {v}[(i + 1) % len({v})] * {table}[i]

{x} = np.zeros_like({v})
for i in range(1, len({v}) - 1):
    {x}[i] += math.sin({v}[i + 1].real) * {v}[i - 1]
    {x}[i - 1] -= i / len({v}) * {v}[i]

{x} = np.array([max(u.real, {c}) * {s} for u in {v}])

{x} = 0
for u, weight in zip({v}, {table}):
    {x} += weight * u / len({v})

{x} = np.empty({m}[:5, :5].shape, {m}.dtype)
for i in range({x}.shape[0]):
    for j in range({x}.shape[1]):
        {x}[i, j] = {m}[i, j] * {m}[i - 1, 0] - j

for i in range(1, min(len({own}), 12)):
    {own}[i] += {c} * {own}[i - 1] / 2

{x} = {a}
for _ in range(3):
    {x} = {x} + 0.25 * np.roll({x}, 1, {axis})
""")

# Each at most triples the number of paths.
BRANCHES = _blocks("""
{x} = {a} * {p} if t > {positive} else np.sin({a})

{x} = {s} * 2 if {s2}.real > {c} and t < {positive} else -{s}

if {s}.real > {c}:
    {own}[{slices}] {update} {p}

if {a}.real.max() > {c}:
    {x} = np.roll({a}, 1)
elif t > {positive}:
    {x} = {a} * {a}
else:
    {x} = np.zeros_like({a})

if {s}.real > {positive}:
    {own}[{element}] = math.log({s}.real)
else:
    {own}[{element}] -= t
""")
