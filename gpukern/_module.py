"""gpukern.Module"""

import contextvars
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from gpukern import _core, _html, _pickling
from gpukern._background import fork_safe_lock
from gpukern._compile import (
    Build,
    Compiled,
    Program,
    Unit,
    describe_cubin,
    describe_ptx,
    expand,
    kernel_names,
    read_source,
    render,
)
from gpukern._core import DeviceArray, Kernel
from gpukern._errors import CompileError

_restoring = fork_safe_lock()


def _require_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {type(name).__name__}")


class Module:
    """CUDA C, compiled. `module[name]` is a Kernel.

    `params` fills in placeholders such as `%(T)s`; see `render`. `options` are NVRTC's. With
    `prelude=False` the source does not see `gk::complex` and the rest of gpukern.cuh.

    It is compiled for the current device now, and for another when first launched there. A
    pickle holds its source, its headers and the values of its variables.

    Examples
    --------
    >>> import gpukern as gk
    >>> x = gk.ones(3)
    >>> source = "__global__ void twice(%(T)s *x) { x[threadIdx.x] *= 2; }"
    >>> gk.Module(source, {"T": x.dtype})["twice"](x, size=3)
    >>> print(x)
    [2. 2. 2.]
    """

    def __init__(
        self,
        source: str,
        params: Mapping[str, Any] | None = None,
        *,
        options: Iterable[str] = (),
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        prelude: bool = True,
    ) -> None:
        # open().read() leaves a file's byte order mark in the text.
        text = source.removeprefix("\ufeff") if isinstance(source, str) else source
        rendering = expand(text, params)
        self._start(Unit(rendering, None, options, include_dirs, prelude, whole_program=True))

    def _prepare(self, code: Unit | Compiled, saved_values: _pickling.State) -> None:
        self._program = Program(code)
        self._kernels: dict[str, Kernel] = {}
        self._built: Build | None = None
        self._saved_values = saved_values

    def _start(self, code: Unit | Compiled) -> None:
        self._prepare(code, {})
        self._built = self._program.build(_core.current_device())

    @property
    def _home(self) -> Build:
        """Its first build. One from a pickle waits for its first use, so it opens anywhere."""
        if self._built is None:
            from gpukern import _module_values

            build = self._program.build(_core.current_device())
            with _restoring:
                if self._built is None:
                    # In a context of its own, so that an open Graph does not capture the uploads.
                    contextvars.Context().run(
                        _module_values.load, self._program, build.device, self._saved_values
                    )
                    self._built, self._saved_values = build, {}
        return self._built

    @property
    def _compiled(self) -> Compiled:
        code = self._program.code
        return code if isinstance(code, Compiled) else self._home.compiled

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        params: Mapping[str, Any] | None = None,
        *,
        options: Iterable[str] = (),
        include_dirs: Iterable[str | os.PathLike[str]] = (),
        prelude: bool = True,
    ) -> Self:
        """Load a .ptx or .cubin file, or compile any other as CUDA C.

        PTX and cubins carry no C++ types, so their scalar arguments must be NumPy scalars.
        """
        file = Path(path).absolute()
        suffix = file.suffix.lower()
        code: Unit | Compiled
        if suffix not in (".ptx", ".cubin"):
            rendering = expand(read_source(file), params)
            code = Unit(rendering, str(file), options, include_dirs, prelude, whole_program=True)
        elif options or include_dirs or (params and suffix == ".cubin"):
            raise ValueError(f"{file.name} is already compiled, so these arguments cannot apply")
        elif suffix == ".ptx":
            # The driver refuses other characters, even in comments.
            code = describe_ptx(render(read_source(file), params).encode("ascii", "replace"))
        else:
            code = describe_cubin(file.read_bytes(), str(file))
        module = cls.__new__(cls)
        module._start(code)
        return module

    def __getitem__(self, name: str) -> Kernel:
        """The kernel with this plain name, or a template's instance: `"reduce<float, 256>"`."""
        _require_name(name)
        if name not in self._kernels:
            self._kernels.setdefault(name, self._program.kernel(name, self._home.device))
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    @property
    def kernels(self) -> tuple[str, ...]:
        """The names of the kernels, without template instances that are made on demand."""
        return tuple(kernel_names(self._compiled).values())

    @property
    def ptx(self) -> str | None:
        """The PTX for the device that was current when the module was made; None for a cubin."""
        return self._compiled.ptx.decode(errors="replace") or None

    @property
    def log(self) -> str:
        """The compiler's warnings."""
        code, compiled = self._program.code, self._compiled
        return code.warnings(compiled) if isinstance(code, Unit) else compiled.log

    def variable(self, name: str) -> DeviceArray:
        """An array over a `__device__` or `__constant__` variable, on the current device.

        It has the variable's dtype and shape; for PTX or a cubin, it is the bytes.
        """
        _require_name(name)
        self._home  # noqa: B018 - it gives the variables their pickled values
        return self._program.variable(name, _core.current_device())

    def __repr__(self) -> str:
        return f"<Module with kernels: {', '.join(self.kernels) or 'none'}>"

    def _repr_html_(self) -> str:
        rows: list[list[object]] = []
        for name in self.kernels:
            try:
                kernel = self[name]
                used = kernel.attributes
            except CompileError as refusal:  # It needs something that this device lacks.
                rows.append([_html.tag("code", name), refusal])
                continue
            memory = (f"{used[space]:,}" for space in ("static_shared_bytes", "local_bytes"))
            rows.append([_html.tag("code", kernel.signature), used["registers"], *memory])
        if not rows:
            return str(_html.page("Module", "with no kernels"))
        header = ["", "registers", "shared bytes", "local bytes"]
        return str(_html.tag("div", _html.table(rows, header)))

    def _values(self) -> _pickling.State:
        """Those on the current device, if it is loaded there, and else on its first."""
        from gpukern import _module_values

        if self._built is None:
            return self._saved_values
        device, loaded = self._built.device, self._program.devices
        if len(loaded) > 1 and _core.current_device() in loaded:
            device = _core.current_device()
        return _module_values.save(self._program.variables(device))

    def __getstate__(self) -> _pickling.State:
        from gpukern import _module_code

        capability = self._built.device.compute_capability if self._built else None
        state = {
            "code": _module_code.save(self._program.code, capability),
            **self._values(),
            "attributes": _pickling.added_attributes(
                self, "_program", "_kernels", "_built", "_saved_values"
            ),
        }
        return _pickling.stamp(state)

    def __setstate__(self, state: _pickling.State) -> None:
        from gpukern import _module_code

        state = _pickling.unstamp(state, "Module")
        values = {
            "variables": state["variables"],
            "addresses": state.get("addresses", {}),  # Format 1 has neither of these.
            "instances": state.get("instances", []),
        }
        self._prepare(_module_code.load(state["code"]), values)
        vars(self).update(state["attributes"])


Module.__module__ = "gpukern"  # Pickles name the class by its module, and only this one is public.
