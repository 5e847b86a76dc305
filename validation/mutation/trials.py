"""A pytest plugin that notes which tests reach which lines, then runs them on each mutant."""

import inspect
import os
import resource
import signal
import sys
import time
from collections import defaultdict

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

_COMPILING_SECONDS = 6
_MOST_BYTES = 3 << 30


def _passes(item):
    return not any(report.failed for report in runtestprotocol(item, log=False))


def _names(item, mutant):
    module = mutant.path.stem
    return module in item.path.stem or module in inspect.unwrap(item.function).__code__.co_names


class Trials:
    """``verdicts`` pairs each mutant with "killed", "timed out", "survived" or "not reached"."""

    def __init__(self, mutants, seconds):
        self.mutants, self.seconds, self.verdicts = mutants, seconds, []
        self.files = {str(mutant.path.resolve()): mutant.path for mutant in mutants}
        self.lines, self.cost = {}, {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self):
        # Any failure kills a mutant, so shrinking it would be wasted.
        phases = [Phase.explicit, Phase.generate]
        settings.register_profile("mutation", settings.default, phases=phases)
        settings.load_profile("mutation")

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            pytest.exit("the tests cannot be collected", 1)
        for item in session.items:
            self._trace(item)
        for mutant in self.mutants:
            self.verdicts.append((mutant, verdict := self._try(mutant)))
            if verdict != "killed":
                print(f"{verdict:12}{mutant}", flush=True)
        return True

    def _trace(self, item):
        lines = self.lines[item] = defaultdict(set)

        def note(frame, event, argument):
            if (path := self.files.get(frame.f_code.co_filename)) is None:
                return None
            lines[path].add(frame.f_lineno)
            return note

        sys.settrace(note)
        passed = _passes(item)
        sys.settrace(None)
        # A second run gives the warm cost, and shows that repeating a test does not fail it.
        start = time.process_time()
        passed = passed and (not lines or _passes(item))
        self.cost[item] = time.process_time() - start
        if not passed:
            pytest.exit(f"{item.nodeid} fails without any mutant", 1)

    def _tests_for(self, mutant):
        """Return the tests that reach a mutant: a quick case of each first, then the others."""
        span = set(range(mutant.statement.lineno, mutant.node.end_lineno + 1))
        reaching = [
            item
            for item, lines in self.lines.items()
            if span & lines[mutant.path]
            # Compiled lines cannot be traced, so reaching or naming their module has to do.
            or (mutant.compiled and (lines[mutant.path] or _names(item, mutant)))
        ]
        cases, order = defaultdict(int), {}
        for item in sorted(reaching, key=self.cost.get):
            cases[item.function] += 1
            closeness = 10 if _names(item, mutant) else 1
            order[item] = self.cost[item] * cases[item.function] / closeness
        return sorted(order, key=order.get)

    def _try(self, mutant):
        if not (tests := self._tests_for(mutant)):
            return "not reached"
        if (child := os.fork()) == 0:
            status = 2
            try:
                resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
                mutant.install()
                status = int(not self._all_pass(tests, _COMPILING_SECONDS * mutant.compiled))
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 2:
            pytest.exit(f"could not run {mutant}", 1)
        return {0: "survived", -signal.SIGPROF: "timed out"}.get(status, "killed")

    def _all_pass(self, tests, allowance):
        spent = 0.0
        for item in tests:
            # Processor time, so that a busy machine cannot kill a mutant.
            signal.setitimer(signal.ITIMER_PROF, 1 + 10 * self.cost[item] + allowance)
            if not _passes(item):
                return False
            if (spent := spent + self.cost[item]) > self.seconds:
                break
        return True
