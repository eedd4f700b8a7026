"""A search's folder: what was found, what became of each star, and any records."""

from dataclasses import astuple, fields

from exobeam import text
from exobeam.configs.manifest import CONFIG, FAILURES, UNUSED_FILES, SearchManifest
from exobeam.transforms.outputs.accounting import Ledger, Outcome, failures_csv, unused_files_csv
from exobeam.transforms.outputs.folders import claim_folder, publish_folder
from exobeam.transforms.outputs.shards import WrittenShard
from exobeam.transforms.outputs.staged import StagedOutput, WorkFolder
from exobeam.transforms.stars import DROPPED, DetectedEvent
from exobeam.version import versions

EVENTS, STARS = "events.csv", "stars.csv"


class SearchOutput(StagedOutput):
    def __init__(self, folder: str, ledger: Ledger, *, overwrite: bool, keep: frozenset[str] | None) -> None:
        super().__init__(WorkFolder.inside(folder), keep)
        self.folder, self.ledger, self.overwrite = folder, ledger, overwrite

    def claim(self) -> None:
        config = self.ledger.settings.to_json()
        claim_folder(
            self.folder,
            config,
            "search",
            overwrite=self.overwrite,
            outputs=(EVENTS, STARS),
            inputs=[self.ledger.plan.source.path],
        )

    def publish(self, items: list[Outcome | WrittenShard]) -> str:
        ledger, plan = self.ledger, self.ledger.plan
        outcomes = sorted((x for x in items if isinstance(x, Outcome)), key=lambda x: x.star)
        shards = sorted((x.shard for x in items if isinstance(x, WrittenShard)), key=lambda x: x.name)
        tally = ledger.tally(outcomes)
        events = [astuple(event) for x in outcomes for event in x.detections]
        unseen = {star for star, _ in ledger.planned} - {x.star for x in outcomes}
        stars = [(x.star.id, x.star.mission, _result(x), len(x.detections)) for x in outcomes]
        stars += [(star.id, star.mission, "failed", 0) for star in sorted(plan.missing)]
        stars += [(star.id, star.mission, DROPPED, 0) for star in sorted(unseen)]
        manifest = SearchManifest(
            simulated=plan.simulated,
            detections=len(events),
            stars_with_detections=sum(bool(x.detections) for x in outcomes),
            counts=tally.counts,
            shards=tuple(shards),
            inputs=(plan.source,),
            plug_ins=ledger.plug_ins,
            user_steps=ledger.user_steps,
            versions=versions("apache-beam", "numba", "numpy"),
        )
        files = {
            CONFIG: ledger.settings.to_json(),
            FAILURES: failures_csv(tally.failures),
            UNUSED_FILES: unused_files_csv([tally]),
            EVENTS: text.to_csv([x.name for x in fields(DetectedEvent)], events, simulated=plan.simulated),
            STARS: text.to_csv(("star_id", "mission", "result", "detections"), stars),
        }
        sizes = {shard.name: shard.bytes for shard in shards}
        return publish_folder(
            self.staging, self.folder, sizes, files, text.to_json(manifest), tally.shortfall
        )


def _result(outcome: Outcome) -> str:
    if not outcome.done:
        return "failed" if outcome.failed else DROPPED
    return "found" if outcome.detections else "nothing found"
