"""The stages that make or use a model. Each function returns a `Stage`, and does not run it."""

import hashlib

import exobeam  # Its jobs load on first use, so a run with nothing to do needs no TensorFlow.
from exobeam import storage, text
from exobeam.configs import model_layout as layout
from exobeam.configs.manifest import MANIFEST
from exobeam.configs.model_card import CARD_IN_EXPORT
from exobeam.configs.settings import TRAINER_SECTIONS
from exobeam.configs.shard_sets import open_shard_set
from exobeam.errors import InputError
from exobeam.pipelines.batch.job import READING_SECTIONS, Counts, Job, Stage, content_hash, input_hashes
from exobeam.pipelines.batch.output_checks import has_files, has_intact_export, training_state
from exobeam.pipelines.batch.promotion import has_usable_model, promote_if_better
from exobeam.transforms.jobs.scoring.model import model_settings
from exobeam.version import code_fingerprint

_VETTED = ("vet", "candidates.csv")
_VETTED_BEFORE = "previous_candidates.csv"


def train(job: Job) -> Stage:
    name = _candidate_name(job)
    folder = storage.join(job.models, name)
    # This stage applies the gate only if the job has no evaluate stage to do so.
    gate = None if "evaluate" in job.stages else job.settings.job.gate

    def run() -> Counts:
        state = training_state(folder)
        if state == "succeeded" and not has_intact_export(folder):
            # With the damaged export removed, training exports again from the checkpoint.
            storage.remove_tree(storage.join(folder, layout.EXPORTS, "final"))
        result = exobeam.train(data=job.dataset, model_dir=folder, config=job.settings, overwrite=not state)
        return {"model": name, "step": result.step} | (_apply_gate(job) if gate else {})

    def is_intact() -> bool:
        is_trained = training_state(folder) == "succeeded" and has_intact_export(folder)
        return is_trained and (not gate or has_usable_model(job.models))

    return Stage([name, gate], is_intact, run)


def evaluate(job: Job) -> Stage:
    gate = job.settings.job.gate
    if "train" in job.stages:
        return Stage(
            [_candidate_name(job), gate], lambda: has_usable_model(job.models), lambda: _apply_gate(job)
        )
    model = _model_in_use(job)

    def run() -> Counts:
        return dict(exobeam.evaluate(model_dir=model, data=job.dataset, split=gate.split).metrics)

    return Stage([_shard_hashes(job), _model_identity(model), gate], lambda: True, run)


def predict(job: Job) -> Stage:
    output = job.path("scores.csv")
    events = job.search_events or job.settings.paths.require("events")
    if job.found_nothing():
        storage.remove(output)
        return Stage(["nothing found"], lambda: True, lambda: {"scored": 0})
    settings = job.settings.for_exobeam_tables() if job.search_events else job.settings
    model = _model_in_use(job)
    settings = model_settings(model, settings)

    def run() -> Counts:
        result = exobeam.predict(
            model_dir=model, output=output, events=events, config=settings, **job.pipeline_options
        )
        stars_read = result.counters.get("stars_read", 0)
        return {"scored": result.scored, "failed": result.failed, "stars_read": stars_read}

    return Stage(
        [job.sections(*READING_SECTIONS), input_hashes(events, settings), _model_identity(model)],
        lambda: has_files(output),
        run,
    )


def vet(job: Job) -> Stage:
    output, previous = job.path(*_VETTED), job.path(_VETTED_BEFORE)
    events = job.search_events or job.settings.paths.require("events")
    if job.found_nothing():
        storage.remove_tree(job.path("vet"))
        return Stage(["nothing found"], lambda: True, lambda: {"events": 0})
    settings = job.settings.for_exobeam_tables() if job.search_events else job.settings
    model = _model_in_use(job) if _has_model(job) else None

    def run() -> Counts:
        # The last table is copied before vetting, so that a run that is killed and repeated still has it
        # to compare with.
        if storage.exists(output):
            storage.copy(output, previous)
        result = exobeam.vet(
            output_dir=job.path("vet"),
            events=events,
            model_dir=model,
            config=settings,
            overwrite=True,
            **job.pipeline_options,
        )
        return dict(result.manifest.verdicts) if result.manifest else {}

    inputs = [
        input_hashes(events, settings),
        list(map(content_hash, settings.paths.known)),
        job.plug_in_hashes(),
    ]
    return Stage(
        [job.sections(*READING_SECTIONS, "processing", "vetting"), inputs, model and _model_identity(model)],
        lambda: has_files(output),
        run,
    )


def report(job: Job) -> Stage:
    output = job.path("report.html")
    settings = job.settings.for_exobeam_tables()
    vetted = job.path(*_VETTED) if "vet" in job.stages else None
    previous = job.path(_VETTED_BEFORE) if vetted and storage.exists(job.path(_VETTED_BEFORE)) else None
    # The report shows the most processed table that exists.
    tables = (vetted, job.path("scores.csv"), job.search_events)
    candidates = next((table for table in tables if table and storage.exists(table)), None)
    manifest_hash = content_hash(storage.join(job.dataset, MANIFEST))
    dataset = job.dataset if manifest_hash else None
    model = _model_in_use(job) if _has_model(job) else None

    def run() -> Counts:
        result = exobeam.report(
            output=output,
            data=dataset,
            model_dir=model,
            candidates=candidates,
            previous=previous,
            config=settings,
            workers=job.pipeline_options["workers"],
        )
        return {"sections": ", ".join(result.sections), "sheets": result.sheets}

    inputs = [
        content_hash(candidates),
        content_hash(previous),
        manifest_hash,
        model and _model_identity(model),
    ]
    return Stage([job.sections("report"), inputs, job.plug_in_hashes()], lambda: has_files(output), run)


def _shard_hashes(job: Job) -> list[str]:
    manifest = open_shard_set(job.dataset).manifest
    return [shard.sha256 for split in manifest.splits.values() for shard in split.shards] if manifest else []


def _candidate_name(job: Job) -> str:
    """Return the name of the model to train, which is a hash of the data, the settings and the code.

    The same inputs give the same name, so a training that was killed is resumed.
    """
    manifest = open_shard_set(job.dataset).manifest
    # Edited plug-ins need a new model even if they give the same shards, since `predict` checks their hash.
    plug_ins = [record.sha256 for record in manifest.plug_ins.values()] if manifest else []
    code = [code_fingerprint("trainer"), job.training_code_hashes(), plug_ins]
    identity = [_shard_hashes(job), job.sections(*TRAINER_SECTIONS), code]
    return hashlib.sha256(text.to_json(identity)).hexdigest()[:12]


def _apply_gate(job: Job) -> Counts:
    return promote_if_better(job.models, _candidate_name(job), job.dataset, job.settings)


def _has_model(job: Job) -> bool:
    return bool(job.settings.job.model_dir) or has_usable_model(job.models)


def _model_in_use(job: Job) -> str:
    if not _has_model(job):
        raise InputError("the job has no model in use: train one that passes job.gate, or set job.model_dir")
    return layout.model_in_use(job.settings.job.model_dir or job.models)


def _model_identity(model: str) -> list[str | None]:
    """Return the path of a model's newest final export, and the hash of its card."""
    export = layout.find_export(model)
    return [export, content_hash(storage.join(export, CARD_IN_EXPORT))]
