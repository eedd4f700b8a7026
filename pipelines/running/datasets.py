"""The job that `prepare` and `sequences` share: from plans to published datasets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from exobeam import storage
from exobeam.configs import Settings
from exobeam.configs.manifest import MANIFEST, Manifest, read_manifest
from exobeam.configs.settings import COMBINED
from exobeam.errors import InputError
from exobeam.pipelines.running import publishing
from exobeam.pipelines.running.dataset_draft import Draft, Kind, within
from exobeam.pipelines.running.plan import Plan
from exobeam.pipelines.running.runner import Runner
from exobeam.pipelines.running.star_job import run_star_job
from exobeam.pipelines.running.work_folder import WorkFolder
from exobeam.transforms.steps import StarStep


@dataclass(frozen=True)
class DatasetResult:
    """`manifest` is None for a job that was only submitted. With sets it is the combined one's."""

    folder: str
    manifest: Manifest | None
    counters: dict[str, int] = field(default_factory=dict)
    job_id: str | None = None


def make_dataset(
    kind: Kind,
    runner: Runner,
    settings: Settings,
    plans: Mapping[str, Plan],
    steps: Callable[[Settings], list[StarStep]],
    folder: str,
    *,
    overwrite: bool,
    extra_files: Mapping[str, Mapping[str, bytes]] | None = None,
) -> DatasetResult:
    """Write one dataset for the plan named "", or one for each named plan and a combined one."""
    without_tasks = {name: plan.without_tasks() for name, plan in plans.items()}
    draft = Draft(kind, settings, folder, without_tasks, extra_files or {})
    places = {name: within(folder, name) for name in draft.members}
    if COMBINED in places and storage.exists(storage.join(folder, MANIFEST)):
        raise InputError(f"{folder} holds a single dataset, which would hide the sets: choose another folder")
    with WorkFolder(storage.join(folder, ".work")).held(runner.job) as work:
        for name, place in ({"": folder} | places).items():
            config = (plans[name].settings if name in plans else settings).to_json()
            publishing.claim_folder(place, config, kind, overwrite=overwrite)

        def write(summaries: dict[str, Any]) -> None:
            from exobeam.pipelines.running.dataset_graph import write_datasets

            write_datasets(summaries, draft, work.staging)

        outcome = run_star_job(runner, work, plans, steps, write)
        result = DatasetResult(places.get(COMBINED, folder), None, outcome.counters, outcome.job_id)
        if not outcome.finished:
            return result
        for name in plans:
            publishing.raise_if_incomplete(places[name], settings.output.max_failed_star_fraction)
        work.tidy(plans.values(), keep_results=settings.output.keep_star_results)
    return replace(result, manifest=read_manifest(result.folder))
