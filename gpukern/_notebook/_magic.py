"""The IPython extension: the %%cuda magic, and a wait for the device after each cell."""

import ast
import atexit
import collections
import functools
import io
import itertools
import keyword
import re
import sys
import tokenize
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from gpukern import _devices
from gpukern._compile import definitions, render_given, without_comments_and_strings
from gpukern._core import Device
from gpukern._errors import CompileError, Error, KernelFault, TemplateError
from gpukern._module import Module
from gpukern._notebook._cell_output import CellOutput

USAGE = """Write %%cuda [module] [NAME=value ...], as in
  %%cuda T=np.float32 N=x.size options=["--use_fast_math"]"""
_MODULE_OPTIONS = ("options", "include_dirs", "prelude")
_OF_SOLVER = ("rhs", "event", "action", "observe", "jac")


def _with_commas(line: str) -> str:
    """`A=1 B=f(x=2)` as the arguments of a call. It may have the commas already."""
    tokens = list(tokenize.generate_tokens(io.StringIO(line).readline))
    depth, starts = 0, [0]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before.type == tokenize.OP:
            depth += (before.string in "([{") - (before.string in ")]}")
        if not depth and after.string == "=" and before.string != ",":
            starts.append(token.start[1])
    return ", ".join(line[start:end] for start, end in itertools.pairwise([*starts, len(line)]))


def _parse(line: str, namespace: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The name for the module, and the values of the keywords."""
    named = re.match(r"\s*([^\W\d]\w*)\s*(?:,|$|(?<=\s)(?=[^\s=]))", line)
    name, rest = (named[1], line[named.end() :]) if named else (None, line)
    try:
        call = ast.parse(f"values({_with_commas(rest.strip())}\n)", mode="eval").body
    except (SyntaxError, tokenize.TokenError):
        call = None
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
        raise UsageError(f"cannot read `{line}`. {USAGE}")
    values: dict[str, Any] = {}
    for given in call.keywords:
        try:
            value = eval(ast.unparse(given.value), namespace)
            values |= {given.arg: value} if given.arg else {**value}
        except Exception as error:
            error.add_note(f"That is from `{ast.unparse(given)}` on the %%cuda line.")
            raise _shown_plainly(error) from None
    return name, values


def _shown_plainly(error: BaseException) -> BaseException:
    """IPython then prints the message alone: no Python frame has anything to do with it."""
    text = "\n".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
    vars(error)["_render_traceback_"] = lambda: [text]
    return error


def _python_names(module: Module) -> dict[str, str]:
    """Each kernel's name without its namespace, if that is a Python name and no other has it."""
    short = {name: name.rpartition("::")[2] for name in module.kernels}
    counts = collections.Counter(short.values())
    return {
        name: own
        for name, own in short.items()
        if own.isidentifier() and not keyword.iskeyword(own) and counts[own] == 1
    }


def _out_of_reach(module: Module, names: dict[str, str]) -> str | None:
    """Advice, if there is something that only the module itself can give."""
    if unbound := [name for name in module.kernels if name not in names]:
        problem, example = f"No Python name fits {', '.join(unbound)}", unbound[0]
    elif not names:
        problem, example = "The cell has no kernels, unless they are C++ templates", "name<float>"
    else:
        return None
    return f"{problem}. Start the cell with `%%cuda module`, and use module[{example!r}]."


def _solver_function(cell: str) -> str | None:
    """Its name, if the cell has no kernel and defines one that gk.ode takes."""
    if "__global__" in without_comments_and_strings(cell):
        return None
    names = [x.name for x in definitions(cell) if x.on_device and x.name in _OF_SOLVER]
    return "rhs" if "rhs" in names else next(iter(names), None)


class Extension:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._raw_cell = ""
        self._launches: dict[Device, int] = {}  # each device's count at its last wait
        # A terminal shows the process's standard output by itself.
        self._output = CellOutput() if hasattr(shell, "kernel") else None
        if self._output:
            atexit.register(self._output.stop)  # ipykernel needs its own pipe back to shut down.
            self._output.start()

    def before_cell(self, info: Any) -> None:
        self._raw_cell = info.raw_cell
        if self._output:
            self._output.start()

    def _wait(self) -> None:
        """Only for GPUs that were given work, since a wait would start an idle one."""
        for gpu in _devices.started_gpus():
            waited, self._launches[gpu] = self._launches.get(gpu, 0), gpu._launches
            if waited != gpu._launches:
                gpu.synchronize()

    def after_cell(self, result: Any) -> None:
        """The wait brings out what the cell's kernels printed, and their faults."""
        raised = getattr(result, "error_in_exec", None)
        try:
            if not isinstance(raised, KeyboardInterrupt):
                self._wait()
        except (Error, KeyboardInterrupt) as error:
            if result is not None and raised is None:
                result.error_in_exec = error
            if not isinstance(raised, KernelFault):
                self._shell.showtraceback((type(error), _shown_plainly(error), None))
        finally:
            if self._output:
                self._output.stop()

    @no_var_expand
    def cuda(self, line: str, cell: str) -> Module | None:
        """Compile the cell as CUDA C, and bind each kernel to its name.

            %%cuda T=np.float32 N=x.size
            __global__ void twice(%(T)s *x) { for (auto i : gk::grid_stride(%(N)s)) x[i] *= 2; }

        Each NAME=value fills in a placeholder with a Python expression, and **mapping gives
        several. options=, include_dirs= and prelude= are those of gpukern.Module. A first word
        with no value names the Module, for its variables, overloads and template instances.

        A cell that has no kernel, and defines rhs, event, action, observe or jac, is for gk.ode.
        Its text is bound to that name, or to the first word, and is compiled by the solve.
        """
        name, params = _parse(line, self._shell.user_ns)
        options = {key: params.pop(key) for key in _MODULE_OPTIONS if key in params}
        # Blank lines stand in for the magic's own, so that messages count lines as the cell does.
        above, magic, _ = self._raw_cell.partition("%%cuda")
        lines_above = above.count("\n") if magic else 0
        source = "\n" * (lines_above + 1) + cell
        try:
            if function := _solver_function(cell):
                if options:
                    raise UsageError(
                        f"gk.ode compiles this cell, and takes no {next(iter(options))}="
                    )
                self._shell.push({name or function: render_given(source, params)})
                return None
            module = Module(source, params, **options)
            names = _python_names(module)
            kernels = {own: module[full] for full, own in names.items()}
        except (CompileError, TemplateError) as error:
            raise _shown_plainly(error) from None
        if name in kernels:
            raise UsageError(f"{name} cannot name both the module and one of its kernels")
        self._shell.push({**kernels, name: module} if name else kernels)
        if module.log:
            print(module.log, file=sys.stderr)
        if not name and (advice := _out_of_reach(module, names)):
            print(advice, file=sys.stderr)
        return module


@functools.cache  # %reload_ext must not add the hooks again.
def _extend(shell: Any) -> Extension:
    extension = Extension(shell)
    shell.events.register("pre_run_cell", extension.before_cell)
    shell.events.register("post_run_cell", extension.after_cell)
    return extension


def load(shell: Any) -> None:
    shell.register_magic_function(_extend(shell).cuda, "cell", "cuda")
