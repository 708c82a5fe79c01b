"""Blaming a GPU fault on the test that caused it.

The fault surfaces in whichever call comes next, and in every call after that. So each phase of a
test ends with a wait for the GPUs, and once one has failed, the tests that need one are skipped.
"""

import sys
from collections.abc import Generator
from typing import Any

import pytest

# Reports carry what happened in these attributes, which reach xdist's controller too.
_CAUSED, _SUFFERED = "gpukern_caused_fault", "gpukern_lacked_gpu"
_LACKED_GPU = pytest.StashKey[bool]()


def _wait_for_gpus() -> str | None:
    """The message of the fault, if there was one."""
    if "gpukern._devices" not in sys.modules:
        return None
    from gpukern import DeviceError, KernelFault, _devices

    try:
        for gpu in _devices.started_gpus():
            if gpu._launches:  # Waiting for any other would make it a context.
                gpu.synchronize()
    except KernelFault as fault:
        return str(fault)
    except DeviceError:  # as in a forked child, whose tests get the error if they use the GPU
        pass
    return None


def _is_lost_gpu(error: BaseException) -> bool:
    """As opposed to a fault on the CPU device, which is the test's own."""
    from gpukern import KernelFault

    return isinstance(error, KernelFault) and str(error).startswith("a kernel failed on cuda")


class FaultWatch:
    def __init__(self) -> None:
        self.fault: str | None = None
        self._culprit: str | None = None
        self._culprits: list[str] = []  # of all processes
        self._skipped = 0

    @property
    def _reason(self) -> str:
        return f"the GPU was lost to a fault in {self._culprit}"

    def skip_if_lost(self, item: pytest.Item) -> None:
        if self.fault:
            item.stash[_LACKED_GPU] = True
            pytest.skip(self._reason)

    def _look(self) -> None:
        self.fault = self.fault or _wait_for_gpus()

    def _blame(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        """Fails the report if a fault is new, even one that was caught or expected."""
        self._look()
        if not self.fault or self._culprit is not None:
            return
        self._culprit = report.nodeid
        if not report.failed:
            report.outcome, report.longrepr = "failed", f"KernelFault: {self.fault}"
        elif self.fault.splitlines()[0] not in report.longreprtext:
            report.sections.append(("GPU fault", self.fault))
        vars(report).pop("wasxfail", None)
        setattr(report, _CAUSED, True)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        yield
        self._look()  # now, so that what the kernels print is captured

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if self._culprit is None:
            self._blame(report)
        elif call.excinfo and _is_lost_gpu(call.excinfo.value):
            vars(report).pop("wasxfail", None)
            if call.when == "teardown":
                report.outcome, report.longrepr = "passed", None
            else:
                report.outcome = "skipped"
                report.longrepr = (str(item.path), (item.location[1] or 0) + 1, self._reason)
                item.stash[_LACKED_GPU] = True
        if report.skipped and _LACKED_GPU in item.stash:
            setattr(report, _SUFFERED, True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        self._blame((yield).get_result())

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        self._skipped += hasattr(report, _SUFFERED)
        if hasattr(report, _CAUSED):
            self._culprits.append(report.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._culprits:
            return
        terminalreporter.section("GPU fault", red=True)
        for culprit in self._culprits:
            terminalreporter.line(f"A kernel faulted in {culprit}")
        terminalreporter.line(
            "A process cannot use a GPU after that. "
            f"Tests skipped for this reason: {self._skipped}.\n"
            "To find the bug, run that test with --gpukern-device=cpu. "
            "To run the others, --deselect it."
        )
