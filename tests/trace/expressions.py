"""Code that must mean in a trace what it does in NumPy: a case on each line, which indented
lines continue. Its last expression is its value. t and s are Python numbers, the other small
letters are traced arrays, and capitals are constants."""

import numpy as np

_random = np.random.default_rng(14)
_y = _random.normal(size=6)

TRACED = {
    "t": 0.7,
    "s": 0.3 - 1.2j,
    "y": _y,
    "z": _random.normal(size=6) + 1j * _random.normal(size=6),
    "m": _random.normal(size=(3, 4)),
    "c": _random.normal(size=(2, 3, 4)),
    "f": _random.normal(size=6).astype(np.float32),
    "k": np.array([3, -1, 4, 1, -5, 2], np.int8),
    "b": _y > 0,
    "w": np.array([1.5, np.nan, -np.inf, 0.0, np.inf, -2.0]),
}
CONSTANTS = {
    "X": np.cumsum(_random.uniform(0.5, 1, 6)),
    "M": _random.normal(size=(3, 4)),
    "J": np.array([4, 0, -1, 4, 2]),
    "B": np.array([True, False, False, True, True, False]),
}

OPERATORS = """
y + 1, 1 - y, y * z, z / y, y // 0.3, y % -0.7, -z, +y, abs(z), divmod(y, 0.4)
f * 2.5, f * t, f * y[0], f * s, f * np.float64(2), k + 1, k * t, k / 2, k // 2, k**2, b + b, b * 2
y**2, y**-3, abs(y)**0.5, abs(y)**t, z**2, z**t, 2**y, f**2, t**2, t**y, s**2, w**0
y > 0, y <= X, z == z[0], k != 300, ~b, b & B, b | (y < -1), b ^ True, k << 1, w == w
t + 1, t * s, t / 2, t // 0.2, -t, abs(s), t > 0, (t > 0) + (t > 0.1), s.real, s.imag, s.conjugate()
y[0] + t, t * y[0], f[0] * t, k[0] + 1, z[0].real, z[0].conj(), 1j * y[0], pow(y[0], 2)
X * y, y * [1, 2, 3, 4, 5, 6], (1, 2, 3, 4) - m, m[:, :1] * m[0], c + m, X * t
np.sin(f), np.exp(k.astype(int)), np.sqrt(t), np.sqrt(z), np.maximum(w, 0), np.fmin(w, 0),
    np.sign(w)
np.add(f, 1, dtype=float), np.multiply.outer(y, f), np.modf(y), np.degrees(y), np.logical_not(w)
np.divide(1, y, out=np.zeros_like(y), where=b), np.logical_and(y > 0, k), np.heaviside(y, 0.5)
"""

INDEXING = """
y[2], y[-1], y[1:4], y[::-2], y[5:2], m[1], m[1, -1], m[:, 2], m[..., None], c[1, ::2, ::-1]
y[J], y[[1, 2]], y[B], m[[0, 2], [1, 3]], m[:, [3, 0]], c[[0, 1], :, [1, 2]], m[M > 0]
m[np.ix_([0, 2], [1, 3])], y[np.arange(6) - 1], y[(np.arange(6) + 1) % 6], y[np.array([], int)]
X[int(t * 5)], y[k], m[k[1]], m[:, k[3]], M[k[3], k[5]], y[np.argmax(y)]
y.take(J), np.take(m, [0, 5], 1, mode="wrap"), np.take(m, 7), np.take(X, k * 2, mode="clip")
np.take_along_axis(m, np.argmax(m, 1, keepdims=True), 1)
m.flat[5], m.T.flat[::2], list(m.flat), m.item(5), y.tolist(), len(m), y[:1].item()
u, v = y.reshape(2, 3); first, *rest = u; v * first + rest[1]
"""

SHAPES = """
y.reshape(2, -1), m.T.ravel(), m.reshape(2, 6, order="F"), m.flatten("F"), c.transpose(1, 2, 0)
np.swapaxes(c, 0, 2), np.moveaxis(c, 0, -1), m[None].squeeze(), np.expand_dims(y, 1), c.mT
np.flip(c), np.fliplr(m), np.flipud(m), np.rot90(m), np.rot90(c, 3, (1, 2)), np.rot90(m, 4)
np.broadcast_to(y, (2, 6)), np.atleast_2d(y), np.atleast_1d(t), np.broadcast_arrays(m, t)
np.split(y, 3), np.split(m, [1, 3], 1), np.array_split(y, 4), np.hsplit(m, 2), np.vsplit(m, 3)
z.view(float), y.view(complex), z.real, z.imag, y.imag, y.astype(int), k.astype(np.float32)
np.array([y[0], t, 1]), np.array([[f[0], 1], [2, t]]), np.array([y, z]), np.asarray([f[0], f[1]])
np.zeros_like(f), np.ones_like(m, complex), np.full(3, t), np.full_like(k, 2), np.array(y, complex)
np.zeros(2, np.result_type(f, t, np.int8)), np.zeros(2, np.result_type(y, 1j, X))
np.shape(m), np.ndim(t), m.size, np.isscalar(t), np.iscomplexobj(z), isinstance(t, float)
"""

JOINING = """
np.concatenate([y, f, [1]]), np.concatenate((m, M), 1), np.concatenate(c), np.concatenate([k, b])
np.concatenate([m, y], None), np.concatenate([[t], X]), np.concatenate([y, y[:0]], dtype=complex)
np.stack([y, z]), np.stack([m, M], -1), np.stack([t, y[0]]), np.vstack([y, X]), np.dstack([m, m])
np.hstack([t, y, 0]), np.hstack([m, M]), np.column_stack([y, X]), np.column_stack([m, y[:3]])
np.block([[m, M], [M, m]]), np.block([y, t]), np.block([[t, 1], [0, s]])
np.r_[0, f, t], np.r_[y, 1:3], np.r_[m, M], np.r_[k, 1], np.c_[y, X], np.c_[m, y[:3]], np.c_[t, 1]
np.append(y, t), np.append(f, 0.0), np.append(m, M, 0), np.append([], y), np.append(m, 1)
np.insert(y, 0, t), np.insert(y, -1, [1, 2]), np.insert(k, 2, t), np.insert(y, [6, 0, 0], y[:3])
np.insert(m, 1, y[:3], 1), np.insert(m, [1], m[:, :2], 1), np.insert(m, (0, 3), 0, 0)
np.insert(m, range(10), t), np.insert(X, slice(1, 3), t), np.insert(c, 1, m[0], 1)
np.delete(y, 0), np.delete(y, -1), np.delete(m, [0, 2], 1), np.delete(y, B),
    np.delete(m, np.s_[::2])
np.roll(y, 1), np.roll(z, -8), np.roll(m, 5), np.roll(m, 1, -1), np.roll(c, (1, -1), (0, 2))
np.roll(m, 1, (0, 1)), np.roll(y, (1, 2)), np.roll(m.T, 1), np.roll(y, np.int64(2)),
    np.roll(y[:0], 1)
np.tile(y, 2), np.tile(y, (2, 1)), np.tile(m, 2), np.tile(t, 3), np.tile(m, (2, 1, 2))
np.repeat(y, 2), m.repeat(2, 0), np.repeat(m, 3), np.repeat(m, [1, 0, 2], 0), np.repeat(t, 2)
np.meshgrid(y, X[:4]), np.meshgrid(y, f, indexing="ij", sparse=True), np.linspace(0, t, 5)
"""

STENCILS = """
np.diff(y), np.diff(m, 2), np.diff(m, axis=0), np.diff(b), np.diff(k), np.diff(y, 0)
np.diff(f, prepend=0), np.diff(m, append=m[:, :1]), np.diff(X, prepend=t, append=0)
np.ediff1d(m), np.ediff1d(y, t, [0, 1])
np.gradient(y), np.gradient(z, 0.1), np.gradient(f, np.float64(2)), np.gradient(k),
    np.gradient(y[:2])
np.gradient(m), np.gradient(m, 0.5, t), np.gradient(c, 2, axis=(0, 2)), np.gradient(m, edge_order=2)
np.gradient(y, X), np.gradient(y, X, edge_order=2), np.gradient(m, X[:3], axis=0), np.gradient(X, y)
np.gradient(w, np.arange(6)), np.gradient(y[:2], X[:2])
np.pad(y, 1), np.pad(m, ((1, 0), (0, 2))), np.pad(k, (2, 1), constant_values=(t, 7)),
    np.pad(X, 1, constant_values=t)
np.pad(m, 1, constant_values=((1, 2), (3, 4))), np.pad(m, [[1], [2]], "edge"), np.pad(y, 0, "wrap")
[np.pad(m, (n, 1), mode) for n in (0, 2, 3, 7) for mode in ("edge", "wrap", "reflect", "symmetric")]
np.pad(y, 2, "reflect", reflect_type="odd"), np.pad(m, (1, 2), "symmetric", reflect_type="odd")
[np.convolve(z, X[:n], mode) for n in (1, 2, 3, 6) for mode in ("full", "same", "valid")]
[np.correlate(y[:n], z[:4], mode) for n in (1, 2, 3, 4, 5) for mode in ("full", "same", "valid")]
np.convolve([1, -2, 1], f), np.convolve(y[:2], X, "same"), np.convolve(c.ravel(), c.ravel()[:20])
np.lib.stride_tricks.sliding_window_view(y, 3), np.lib.stride_tricks.sliding_window_view(m, 2, 0)
np.trapezoid(y), np.trapezoid(z, X), np.trapezoid(m, dx=t, axis=0), np.trapezoid(c, X[:3], axis=1)
np.diag(y), np.diag(k, -2), np.diag(m, 1), np.diag([t, 1], 1), np.diagflat(m), c.diagonal(-1, 1, 2)
np.trace(m), c.trace(1, 1, 2), np.triu(m), np.tril(c, -1), np.triu(k, 1), np.outer(m, z)
"""

CHOOSING = """
np.where(b, y, 0), np.where(b, f, 1.5), np.where(B, t, 1), np.where(y, k, z), np.where(t > 0, 1, 2)
np.where(y > 0, np.sqrt(y), 0), np.where(m[0] > 0, m, c), np.where(b, f, t), np.where(b, 1, [t])
np.select([y < 0, y < 1], [f, 2], t), np.select([t < 0, t < 1], [1, 2]), np.select([B], [z])
np.piecewise(y, [y < 0, y > 1], [-1, np.sqrt, lambda u: u * t]), np.piecewise(y, B, [np.sin])
np.piecewise(t, [t < 0, t >= 0], [0, lambda u, p: p * u], 3), np.piecewise(k, [k > 0], [1.5])
np.clip(w, -1, 1), np.clip(f, 0, None), np.clip(t, 0, 0.5), y.clip(max=t), k.clip(0, 2.5),
    np.clip(X, y, 2)
np.clip(y, 1, -1), np.clip(y, np.nan, 1), y[0].clip(0), np.clip(0.5, f, 1)
np.nan_to_num(w), np.nan_to_num(w, nan=t, posinf=9, neginf=-9), np.nan_to_num(k), np.nan_to_num(t)
u = np.array(w, complex); u.imag = w[::-1]; np.nan_to_num(u, copy=False); u
np.isclose(w, w), np.isclose(w, w, equal_nan=True), np.isclose(k, 3), np.isclose(t, 0.7),
    np.isclose(y, 0, atol=1)
np.allclose(y, y + 1e-9), np.array_equal(y, X), np.array_equal(y, m), np.isposinf(w), np.isneginf(w)
np.angle(z), np.angle(y), np.angle(s, deg=True), np.sinc(y), np.sinc(0 * t), np.sinc(f),
    np.isreal(z)
np.round(y), y.round(2), np.round(y * 99, -1), np.round(k), np.round(t, 1), np.fix(y * 3)
np.polyval([1, t, 3], y), np.polyval(X, t), np.polyval(y, 2), np.polyval([1, 2], f)
np.polynomial.polynomial.polyval(y, [1, 2, 3]), np.polynomial.polynomial.polyval(t, X)
"""

REDUCTIONS = """
y.sum(), np.sum(z), f.sum(), k.sum(), b.sum(), m.sum(0), c.sum((0, -1), keepdims=True), np.sum(t)
np.sum([y[0], t]), np.sum([y, z], axis=0), k.sum(dtype=np.int8), y.sum(where=b, initial=t),
    y[:0].sum()
y.prod(), k.prod(), np.prod(m, 1), m[:0].prod(0), b.sum(dtype=bool), np.sum(X, where=b)
y.max(), w.max(), np.min(w), m.min(1), np.amax(c, (1, 2)), k.max(), b.min(), y.max(initial=9)
y.min(where=B, initial=0), y[:0].max(initial=t), np.max([t, 0]), np.ptp(m, 0)
b.any(), b.all(), np.any(m > 1, 0), np.all(w), np.any(z), b[:0].all(), b[:0].any(),
    np.all(b, where=b)
y.mean(), f.mean(), k.mean(), b.mean(), np.mean(z), m.mean(1, keepdims=True), y.mean(where=b)
y.var(), z.std(), f.std(ddof=1), k.var(), np.std(c, (0, 1), keepdims=True),
    np.var(y, where=b, ddof=1)
np.average(y), np.average(y, weights=X), np.average(m, 0, X[:3]), np.average(X, weights=k),
    np.average(k, weights=k)
np.nansum(w[:2]), np.nanmean(w[:2]), np.nanmax(w), np.nanmin(w[:2]), np.count_nonzero(w),
    np.count_nonzero(m > 0, 1)
y.argmax(), np.argmin(m), m.argmax(0), w.argmax(), w.argmin(), b.argmax(),
    np.argmin(c, 1, keepdims=True)
[np.linalg.norm(z, order) for order in (None, 0, 1, 2, 3, -1, np.inf, -np.inf)]
[np.linalg.norm(m, order) for order in (None, "fro", 1, -1, np.inf, -np.inf)]
np.linalg.norm(c), np.linalg.norm(c, axis=1, keepdims=True), np.linalg.norm(c, 1, (2, 0)),
    np.linalg.norm(k)
np.linalg.norm([t, y[0]]), np.linalg.norm(f), np.linalg.vector_norm(c, axis=(0, 1)),
    np.linalg.matrix_norm(c)
y.cumsum(), np.cumsum(m), m.cumsum(0), np.cumsum(b), k.cumsum(), np.cumsum(t), z.cumprod(),
    np.cumprod(m, 0)
np.add.reduce(m), np.maximum.reduce([y, X]), np.minimum.accumulate(w), np.logical_and.reduce([b, B])
np.bincount(J % 6, y[:5]), np.bincount([0, 0, 2], weights=f[:3], minlength=5)
y[b].sum(), m[m > 0].mean(), y[b].max(), z[b].std(), np.linalg.norm(y[b]), y[b].size, sum(y[b])
np.sum(X[b] * y[b] ** 2), y[y > 9].sum(), np.any(y[b] > 1), m[:, m[0] > 0].sum(),
    np.where(b)[0].sum()
"""

PYTHON = """
[getattr(math, name)(t) for name in "sin cos tan asin acos atan sinh cosh tanh asinh atanh".split()]
[getattr(math, name)(f[0] ** 2) for name in "sqrt cbrt exp exp2 expm1 log log2 log10 log1p".split()]
[getattr(math, name)(t) for name in "erf erfc gamma lgamma fabs degrees radians modf".split()]
math.floor(-t), math.ceil(y[0]), math.trunc(-t), math.floor(k[0]), math.acosh(1 + t), math.log(t, 3)
math.atan2(t, -1), math.pow(t, 3), math.pow(2, t), math.copysign(2, y[0]), math.fmod(-t, 0.3)
math.hypot(t), math.hypot(*y), math.dist(y, X), math.prod(y), math.prod([t, 2], start=s)
math.isnan(w[1]), math.isinf(w[2]), math.isfinite(t), math.isclose(t, 0.7),
    math.isclose(w[4], 1e308)
[getattr(cmath, name)(s) for name in "sqrt exp log log10 sin cosh atan phase polar isnan".split()]
cmath.sqrt(-t), cmath.exp(z[0]), cmath.rect(t, 2), cmath.log(s, 2), cmath.isclose(s, z[0])
float(y[0]), float(k[0]), int(-t * 9), complex(t), complex(t, y[0]), complex(1, s), float(t > 0)
round(t * 9), round(y[0]), round(y[0], 2), round(k[0]), np.float32(t), np.float64(k),
    float(f[0]) * f
max(y), min(k), max(w), min(w), max(w[1:]), max(y[0], y[1], y[2]), min(t, 2.0), max(u for u in y)
max(w[1], y[0]), max(y[0], w[1]), min([t, 0.1]), max(X), max([], default=t), max(abs(y)), min(3, 2)
max(y[:3], key=abs), min(y[:1], y[1:2]), max(0, t) * f, max(f[0], 0) * f
sorted(y[:3])
float(max(100, k[0]) * 2), float(max(1e-50, -abs(f[0]))) * 1e50
sum(y), sum(m), sum(b), sum(k), sum(f, 1.0), sum([y, z]), sum(u * u for u in y), sum(y[:0]),
    sum(m, M)
any(b), all(b), any([t > 1, y[0]]), all((t > 0, True)), any(u > 0 for u in y[:3])
"""

SCIPY = """
[scipy.ndimage.laplace(m, mode=mode)
    for mode in ("reflect", "mirror", "nearest", "wrap", "constant")]
scipy.ndimage.laplace(z), scipy.ndimage.laplace(f, mode="constant", cval=2),
    scipy.ndimage.laplace(c)
scipy.ndimage.convolve(m, M[:, :2]), scipy.ndimage.correlate(m, M[:2], mode="wrap")
scipy.ndimage.convolve(w, [1, 0, 1e-20]),
    scipy.ndimage.convolve(np.tile(m, (3, 3)), np.tile(M, (2, 3)))
scipy.ndimage.convolve1d(c, X[:4], mode="nearest"), scipy.ndimage.correlate1d(m, [1, 2], 0)
[scipy.signal.convolve2d(m, M[:2, :3], mode, edge) for mode in ("same", "full")
    for edge in ("wrap", "symm")]
scipy.signal.convolve2d(m, m[:2], "valid"), scipy.signal.convolve2d(m, M, "same", fillvalue=2)
scipy.signal.convolve(z, X[:4], "same"), scipy.signal.convolve(y[:3], X, "same"),
    scipy.signal.convolve(X, y)
scipy.spatial.distance.cdist(m, M[:2]), scipy.spatial.distance.cdist(m, m, "sqeuclidean")
pairs = scipy.spatial.distance.pdist(m.T); pairs, scipy.spatial.distance.squareform(pairs)
np.resize(y, (4, 5)), np.resize(m, 2)
scipy.linalg.norm(z), scipy.linalg.norm(m), scipy.linalg.norm(y, 1), scipy.linalg.norm(c, axis=1)
scipy.integrate.cumulative_trapezoid(y, X, initial=0),
    scipy.integrate.cumulative_trapezoid(m, dx=t, axis=0)
"""

# Views, copies, and what is written through them.
WRITING = """
u = y.copy(); v = u[1:]; v[0] = t; u[2] = 5; u, v
u = y.copy(); u[1:] += u[:-1]; u[::-1] = u; u
u = y.copy(); first = u[0]; u[0] = 0; first += 1; first, u
u = y * 1; v = u; v += 1; v = v * 2; v -= 1; u, v
u = m.copy(); u.ravel()[0] = 1; u.T.ravel()[1] = 2; u.flatten()[2] = 3; u.T[3, 0] = 4; u
u = m.copy(); u.reshape(-1)[::5] = t; u[:, :2].reshape(-1)[1] = 9; u.flat[-1] = 7; u
u = z.copy(); u.real = y; u.imag *= 2; u.view(float)[3] = t; u
u = y.copy(); np.asarray(u)[0] = 1; np.array(u)[1] = 2; u.astype(float, copy=False)[2] = 3; u
u = y.copy(); np.split(u, 2)[1][:] = 0; np.flip(u)[-1] = 1; np.roll(u, 0)[1] = 2; u[[2]][0] = 3; u
u = y.copy(); np.concatenate([u])[0] = 1; np.tile(u, 1)[1] = 2; np.pad(u, 0)[2] = 3;
    u.clip(-9)[3] = 4; u
u = y.copy(); u.conj()[0] = 1; np.conj(u)[1] = 2; v = k.copy(); v.round()[0] = 9; u, v, b.conj()
u = m.copy(); line = np.diag(u); u[1, 1] = t; line
u = np.zeros(4); v = u[2:]; u[3] = t; v[0] = y[1]; u[0] = 2; u, v
u = np.zeros(3, int); u[0] = t * 9; u[1:] = y[:2] * 9; u
u = np.empty((2, 6), np.float32); u[0], u[1] = y, t; u *= y; u
u = X.copy(); v = u * y; u[0] = 9; v + u
u = np.zeros(6); u += y; u[J] = y[:5]; u[B] -= t; u[J] += 1; u
u = y.copy(); u[u < 0] = 0; u
u = np.zeros(6); u[b] = np.log(y[b]); u[~b] = X[~b] * t; u[y > 1] += y[y > 1]; u
u = m.copy(); u[m[:, 0] > 0] = 0; u[:, m[0] > 0] *= 2; u[1, m[2] > 0] = t; u
u = y.copy(); u[b] = np.where(y[b] > 1, np.clip(y[b], 0, 1.2), np.sinc(y[b])); u
u = m.copy(); u[np.where(m > 0)] = 1; rows = np.nonzero(m[:, 0] < 0)[0]; u[rows] = M[rows] * t; u
u = m.copy(); np.fill_diagonal(u, 0); np.fill_diagonal(u[:, 1:], y[:3]); u
u = np.ones((3, 3)); np.fill_diagonal(u, t); u[np.diag_indices(2)] += y[:2]; u
u = np.zeros(6, complex); np.add.at(u, J, z[:5]); np.subtract.at(u, [1, 1], t); u
u = m.copy(); np.add.at(u, ([0, 0], [1, 1]), 2); np.add.at(u, [2, 2], M[:2]); u
u = y.copy(); np.exp(u, u); np.clip(u, 0, 1, out=u); np.cumsum(u, out=u); u[:2].fill(t); u
u = X.copy(); np.copyto(u, y, where=b); np.putmask(u, y < -1, t); u
"""

SAME = [
    line
    for name, text in list(globals().items())
    if name.isupper() and type(text) is str
    for line in text.strip().replace("\n    ", " ").splitlines()
]

# NumPy or Python raises at each of these.
ERRORS = """
y[6]
y + m
y[0, 0]
m.reshape(5)
y.sum(1)
y[:0].max()
y.max(where=b)
np.concatenate([t, y])
np.concatenate([y, m])
np.concatenate([y], dtype=int)
np.stack([y, y[1:]])
np.pad(y, 1, "edge", constant_values=1)
np.pad(y, -1)
np.gradient(y[:1])
np.insert(y, 7, 0)
np.select([y], [1])
np.clip(y, 0)
np.roll(y, 1, 1)
np.split(y, 4)
np.array([y, t])
float(y)
float(s)
math.sin(y)
math.sin(s)
math.sin(t, 1)
max(t)
max(s, 1)
max(t, 1, default=0)
max(m)
round(y)
bool(y)
u = k.copy(); u += y
u = y.copy(); u *= z
u = y.copy(); u[0] = s
u = y.copy(); u[:2] = y
u = m.copy(); np.diag(u)[0] = 1
u = y.copy(); np.copyto(u, z)
y.sum(axes=0)
""".strip().splitlines()

# NumPy can do these. The tracer cannot, and says why.
REFUSED = {
    "y[b]": "needs its length",
    "len(y[b])": "needs its length",
    "y[b] + y[y > 0.0001]": "two different masks",
    "m[:, m[0] > 0].sum(0)": "needs its length",
    "y[np.where(b)[0] - 1].sum()": "needs its length",
    "np.sort(y)": "np.sort",
    "math.fsum(y)": "math.fsum",
    "round(t, 2)": "decimal",
    "k + int(t)": "may not fit",
    "z.max()": "complex",
    "np.roll(y, k[0])": "rolls",
    "y[: k[0]]": "as an index",
    "np.pad(y, 1, 'mean')": "mode 'mean'",
    "np.linalg.norm(m, 2)": "order 2",
    "np.sin(y, order='F')": "order=",
    "y.std(mean=0)": "mean=",
    "np.average(y, returned=True)": "returned=",
    "y.sum(0, None, None, True)": "unusual arguments",
    "y.astype(np.float16)": "float16",
    "y[0] = 1": "outside the function",
    "np.fill_diagonal(M, t)": "outside the function",
    "np.add.at(X, [0], t)": "outside the function",
    "np.copyto(X, y)": "outside the function",
    "u = y.copy(); u[k[0]] = 1": "whose index depends",
    "u = m.T * 2; u.ravel()[0] = 1; u": "share memory",
}
