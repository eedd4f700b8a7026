"""Running steps over every star of one or more plans, resuming what an earlier run finished."""

import hashlib
import json
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import apache_beam as beam
from apache_beam.utils.shared import Shared

from exobeam import storage
from exobeam.configs import Settings
from exobeam.errors import ExobeamError
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.runner import Outcome, Runner
from exobeam.pipelines.running.work_folder import WorkFolder, stage, staged
from exobeam.progress import progress
from exobeam.transforms.beam.steps import DoEachStar, StarStep
from exobeam.transforms.stars import StarTask
from exobeam.version import code_fingerprint

_TASKS_PER_FILE = 500
# The settings that can change a star's result.
_RESULT_SECTIONS = {"light_curves", "processing", "views", "sequences", "search", "limits"}


def run_star_job(
    runner: Runner,
    work: WorkFolder,
    plans: Mapping[str, Plan],
    steps: Callable[[Settings], list[StarStep]],
    write: Callable[[dict[str, beam.PCollection]], Any],
    *,
    depends_on: str = "",
) -> Outcome:
    """Run each plan's tasks through its `steps`, and hand the `StarSummary`s, by plan, to `write`.

    `depends_on` names anything besides the task and the settings that results depend on.
    """
    saved = storage.list_folder(work.stars).files
    for plan in plans.values():
        context = json.dumps(
            [
                runner.job,
                depends_on,
                code_fingerprint("transforms"),
                plan.settings.model_dump(include=_RESULT_SECTIONS),
            ]
        )
        keys = (
            hashlib.blake2b(f"{context}{task!r}".encode(), digest_size=12).hexdigest() for task in plan.tasks
        )
        names = [f"{task.star.id}-{key}" for task, key in zip(plan.tasks, keys, strict=True)]
        plan.tasks = [
            replace(x, key=name, saved=name in saved) for x, name in zip(plan.tasks, names, strict=True)
        ]

    # Freeing one large block tells glibc to keep that much memory, instead of handing each star's
    # arrays back to the system and faulting them in again, which costs up to a sixth of the time.
    bytes(30 * 2**20)
    total = sum(len(plan.tasks) for plan in plans.values())
    with progress("Stars", total) if runner.in_process else nullcontext(lambda: None) as advance:
        handle = Shared()
        queues = handle.acquire(lambda: _Queues({name: deque(x.tasks) for name, x in plans.items()}, advance))

        def build(pipeline: beam.Pipeline) -> None:
            summaries = {}
            for name, plan in plans.items():
                if runner.in_process:
                    source = beam.Create(range(runner.workers)) | "Take" >> beam.FlatMap(_take, handle, name)
                else:
                    files = _stage_tasks(plan.tasks, work.staging, name)
                    source = (
                        beam.Create(files)
                        | "Load" >> beam.FlatMap(_load_tasks, work.staging)
                        | beam.Reshuffle()
                    )
                tasks = pipeline | f"Tasks {name}".strip() >> source
                each = DoEachStar(steps(plan.settings), work.stars, name)
                summaries[name] = tasks | f"Stars {name}".strip() >> each
            write(summaries)

        if not runner.in_process:
            return runner.run(build)
        # Signals reach only the main thread. Inside a step, Ctrl-C could pass for a star's own error.
        with ThreadPoolExecutor(1) as beside:
            try:
                return beside.submit(runner.run, build).result()
            finally:
                queues.stop.set()


class _Queues:
    """A local run's tasks. Workers take one at a time, so a slow star holds up only its own core."""

    def __init__(self, tasks: dict[str, deque[StarTask]], advance: Callable[[], None]) -> None:
        self.tasks, self.advance, self.stop = tasks, advance, threading.Event()


def _not_in_this_process() -> _Queues:
    raise RuntimeError("a local run's tasks were asked for in another process")


def _take(_worker: int, handle: Shared, name: str) -> Iterator[StarTask]:
    queues = handle.acquire(_not_in_this_process)
    while not queues.stop.is_set():
        try:
            yield queues.tasks[name].popleft()
        except IndexError:
            return
        except GeneratorExit:  # A later step raised, so the other workers need not go on.
            queues.tasks[name].clear()
            raise
        queues.advance()  # The steps are fused to this one, so the star is done by now.
    raise ExobeamError("the run was interrupted")


def _stage_tasks(tasks: list[StarTask], staging: str, set_name: str) -> list[str]:
    """Workers read their tasks from files, which keeps the graph small however many there are."""
    size = max(_TASKS_PER_FILE, len(tasks) // 200)
    names = {f"tasks-{set_name}-{start:08d}": start for start in range(0, len(tasks), size)}
    for name, start in names.items():
        stage(staging, name, tasks[start : start + size])
    return list(names)


def _load_tasks(name: str, staging: str) -> list[StarTask]:
    return list(staged(staging, name))
