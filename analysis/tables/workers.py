"""More Python processes, for work that the global interpreter lock would keep on one core.

A worker ends when its standard input closes, so it does not outlive pqtls, even after `kill -9`.
Those of `multiprocessing` do, and Ctrl-C reaches them too.
"""

import gc
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from queue import LifoQueue
from typing import TypeVar

T = TypeVar("T")


class Workers:
    """Runs up to `count` jobs at once: one in this process, and each other in a process of its own.

    A worker starts with its first job or with `load`, and between jobs it only waits.
    """

    def __init__(self, count: int) -> None:
        self._free: LifoQueue[_Worker | None] = LifoQueue()
        for _ in range(count - 1):
            self._free.put(_Worker())
        self._free.put(None)

    def load(self, module: str) -> None:
        """Starts every worker now, and waits until each has imported this."""
        workers = [worker for worker in self._free.queue if worker]
        with ThreadPoolExecutor(len(workers) or 1) as pool:  # A failure shows in its first job.
            for worker in workers:
                pool.submit(worker.run, partial(_import, module))

    def run(self, job: Callable[[], T]) -> T:
        """Call it from several threads. The job and its result must pickle.

        A job that fails in a worker is done again here, so its error is raised as it is.
        """
        worker = self._free.get()
        try:
            if worker:
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    return worker.run(job)
            return job()
        finally:
            self._free.put(worker)


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, job: Callable[[], T]) -> T:
        if self._process is None:
            self._process = subprocess.Popen(
                (sys.executable, "-P", "-m", __name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._end = weakref.finalize(self, _end, self._process)
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            result: T = pickle.load(self._process.stdout)
        except BaseException:
            self._end()
            self._process = None
            raise
        return result


def _import(module: str) -> None:
    import_module(module)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _serve() -> None:
    gc.set_threshold(200_000)  # As in the command itself.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError):
        while True:
            pickle.dump(pickle.load(sys.stdin.buffer)(), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
