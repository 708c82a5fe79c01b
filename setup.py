"""Builds the extension gpukern._core. Everything else is in pyproject.toml."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The CPU device must round each operation as its PTX says, so nothing may be fused.
FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fvisibility=hidden", "-fno-plt", "-pthread"]
if os.environ.get("GPUKERN_SANITIZE") == "1":
    FLAGS += ["-O1", "-g1", "-g1", "-fno-wrapv"]
    FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class ParallelBuild(build_ext):
    """Compiles files at once; setuptools does that only for separate extensions."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda path: compile_files([path], **options)[0], sources))

        self.compiler.compile = compile_each
        super().build_extensions()


def find(pattern: str) -> list[str]:
    return sorted(map(str, Path("csrc").rglob(pattern)))


core = Extension(
    "gpukern._core",
    sources=find("*.c"),
    depends=find("*.h"),
    include_dirs=["csrc", numpy.get_include()],
    libraries=["dl", "m"],
    extra_compile_args=FLAGS,
    extra_link_args=FLAGS,
)
setup(ext_modules=[core], cmdclass={"build_ext": ParallelBuild})
