"""Running steps over every star of one or more plans, resuming what an earlier run finished.

Beam takes over a second to load. So this module, and those that plan a job, import it only when the
graph is built: by then the helpers are at work, and a mistake in the input has been reported.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from exobeam import storage
from exobeam.configs import Settings
from exobeam.pipelines.running.helper_process import keep_freed_memory
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.runner import Outcome, Runner
from exobeam.pipelines.running.star_queue import StarQueue
from exobeam.pipelines.running.work_folder import WorkFolder
from exobeam.progress import progress
from exobeam.transforms.stars import StarTask
from exobeam.transforms.steps import StarStep, with_saving
from exobeam.version import code_fingerprint

if TYPE_CHECKING:
    from exobeam.pipelines.running.star_graph import WriteOutputs

# The settings that can change a star's result.
_RESULT_SECTIONS = {"light_curves", "processing", "views", "sequences", "search", "limits"}


def run_star_job(
    runner: Runner,
    work: WorkFolder,
    plans: Mapping[str, Plan],
    steps: Callable[[Settings], list[StarStep]],
    write: "WriteOutputs",
) -> Outcome:
    """Run each plan's tasks through its `steps`, and hand the `StarSummary`s, by plan, to `write`."""
    saved = storage.list_folder(work.stars).files
    for plan in plans.values():
        plan.tasks = _with_keys(plan, runner.job, saved)
    tasks = {name: plan.tasks for name, plan in plans.items()}
    chains = {name: with_saving(steps(plan.settings), work.stars, name) for name, plan in plans.items()}
    if not runner.in_process:
        from exobeam.pipelines.running.star_graph import from_staged_tasks, star_graph

        return runner.run(star_graph(from_staged_tasks(tasks, work.staging), chains, write))

    keep_freed_memory()
    to_do = sum(not task.saved for own in tasks.values() for task in own)
    # Signals reach only the main thread. Inside a step, Ctrl-C could pass for a star's own error.
    with progress("Stars", sum(map(len, tasks.values()))) as advance, ThreadPoolExecutor(1) as beside:
        queue = StarQueue(tasks, advance)
        with queue.helped(min(runner.workers, to_do) - 1, chains):
            from exobeam.pipelines.running.star_graph import from_queue, star_graph

            return beside.submit(runner.run, star_graph(from_queue(queue), chains, write)).result()


def _with_keys(plan: Plan, job: str, saved: Collection[str]) -> list[StarTask]:
    """The tasks, each named by a hash of everything that its result depends on."""
    settings = plan.settings.model_dump(include=_RESULT_SECTIONS)
    context = json.dumps([job, code_fingerprint("transforms"), settings])
    tasks = []
    for task in plan.tasks:
        digest = hashlib.blake2b(f"{context}{task!r}".encode(), digest_size=12).hexdigest()
        key = f"{task.star.id}-{digest}"
        tasks.append(replace(task, key=key, saved=key in saved))
    return tasks
