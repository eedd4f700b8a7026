"""The steps from a star's files to its result: a DoFn and a PTransform for each.

Each PTransform takes a `config`: a preset's name, a file or `Settings`. It uses only the sections that
are its own, and inherits them from `ReadStars` if it is given none.
"""

from dataclasses import replace

from exobeam.configs import Config, Settings
from exobeam.errors import InputError
from exobeam.transforms import examples
from exobeam.transforms.beam.lineage import Lineage
from exobeam.transforms.beam.star_step import StarDoFn, StarStep, count
from exobeam.transforms.planning.injections import check_injection_count
from exobeam.transforms.process_star import process_star
from exobeam.transforms.processing.features import needs_centroids
from exobeam.transforms.search.completeness import measure_star
from exobeam.transforms.search.results import search_star
from exobeam.transforms.stars import (
    ProcessedStar,
    Star,
    StarCompleteness,
    StarDetections,
    StarExamples,
    StarTask,
)

# These choose a star's files or its label, which `ReadStars` has done by the time that it is read.
_USED_IN_PLANNING = ("products", "injected_group", "scramble_type", "invert_light_curves")


class ReadLightCurveDoFn(StarDoFn):
    """`StarTask` in, `Star` out. Counts `stars_read` and `files_read`."""

    stage, takes, gives, sections = "read", StarTask, Star, ("light_curves", "limits")

    def __init__(self, config: Config = None, *, centroids: bool = True) -> None:
        super().__init__(config)
        self.centroids = centroids

    def choices(self) -> bool:
        return self.centroids

    def apply(self, task: StarTask, settings: Settings) -> Star:
        star = examples.read_star(task, settings, centroids=self.centroids)
        count("stars_read")
        count("files_read", len(star.curve.pieces))
        return star


class ReadLightCurves(StarStep):
    """Reads and checks each star's files: `StarTask` to `Star`.

    Args:
        config: gives `light_curves` and `limits`.
        centroids: whether to read the centroids too. Unless given, only if the config's views need them.
    """

    dofn_type = ReadLightCurveDoFn

    def __init__(self, config: Config = None, *, centroids: bool | None = None) -> None:
        super().__init__(config)
        self.centroids = centroids

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        for key in _USED_IN_PLANNING:
            planned, own = (getattr(x.light_curves, key) for x in (lineage.settings or settings, settings))
            if own != planned:
                raise InputError(
                    f"{self.label} has light_curves.{key}={own}, and ReadStars chose files and labels with "
                    f"{planned}: give both the same config"
                )
        centroids = self.centroids
        if centroids is None:
            is_star_list = lineage.plans and not lineage.has_events
            centroids = not is_star_list and needs_centroids((self.config or settings).views)
        return self.dofn_type(settings, centroids=centroids), replace(lineage, has_centroids=centroids)


class ProcessLightCurveDoFn(StarDoFn):
    """`Star` in, `ProcessedStar` out. Counts `stars_detrended`."""

    stage, takes, gives, sections = "process", Star, ProcessedStar, ("processing",)

    def apply(self, star: Star, settings: Settings) -> ProcessedStar:
        processed = process_star(star, settings)
        count("stars_detrended")
        return processed


class ProcessLightCurves(StarStep):
    """Divides out each star's trend and cuts outliers: `Star` to `ProcessedStar`.

    Args:
        config: gives `processing`.
    """

    dofn_type = ProcessLightCurveDoFn


class GenerateExamplesDoFn(StarDoFn):
    """`ProcessedStar` in, `StarExamples` out. Counts `records`."""

    stage, takes, gives, sections = "generate", ProcessedStar, StarExamples, ("views",)

    def apply(self, star: ProcessedStar, settings: Settings) -> StarExamples:
        result = examples.generate_examples(star, settings)
        count("records", len(result.records))
        return result

    def choices(self) -> list[tuple[float, bool]]:
        return [
            (x.events.min_transit_snr, x.events.drop_positives_without_transit)
            for x in self.settings_by_set.values()
        ]


class GenerateExamples(StarStep):
    """Folds and bins each event into a tf.Example: `ProcessedStar` to `StarExamples`.

    Args:
        config: gives `views`.
    """

    dofn_type = GenerateExamplesDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        if lineage.plans and not lineage.has_events:
            raise InputError(f"{self.label} needs events, and got a list of stars: use ReadStars(events=...)")
        if needs_centroids(settings.views) and not lineage.has_centroids:
            raise InputError(
                f"the views of {self.label} need centroids, which were not read: give ReadLightCurves the "
                "same config, or centroids=True"
            )
        features = examples.event_feature_specs(settings)
        if clashes := sorted(x for plan in lineage.plans.values() for x in features.keys() & plan.columns):
            raise InputError(
                f"{self.label} would write over the table's column {clashes[0]}: give ReadStars the same "
                "config, and it renames the column"
            )
        return self.dofn_type(settings), replace(lineage, kind="events", features=features)


class GenerateSequenceDoFn(StarDoFn):
    """`Star` in, `StarExamples` out. Counts `records`."""

    stage, takes, gives, sections = "generate", Star, StarExamples, ("sequences",)

    def apply(self, star: Star, settings: Settings) -> StarExamples:
        result = examples.generate_sequence(star, settings)
        count("records", len(result.records))
        return result


class GenerateSequences(StarStep):
    """Makes one tf.Example of each star's whole light curve: `Star` to `StarExamples`.

    Args:
        config: gives `sequences`.
    """

    dofn_type = GenerateSequenceDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        _refuse_events(self.label, lineage)
        features = examples.SEQUENCE_FEATURES
        return self.dofn_type(settings), replace(lineage, kind="sequences", features=features)


class SearchForTransitsDoFn(StarDoFn):
    """`Star` in, `StarDetections` out. Counts `detections` and `records`."""

    stage, takes, gives, sections = "search", Star, StarDetections, ("search", "processing")

    def apply(self, star: Star, settings: Settings) -> StarDetections:
        result = search_star(star, settings)
        count("detections", len(result.detections))
        count("records", len(result.records))
        return result


class SearchForTransits(StarStep):
    """A blind search of each star: `Star` to `StarDetections`.

    It detrends again after each detection, so it follows `ReadLightCurves` directly.

    Args:
        config: gives `search` and `processing`.
    """

    dofn_type = SearchForTransitsDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        _refuse_events(self.label, lineage)
        return self.dofn_type(settings), lineage


class MeasureCompletenessDoFn(StarDoFn):
    """`Star` in, `StarCompleteness` out. Counts `injections`."""

    stage, takes, gives = "search", Star, StarCompleteness
    sections = ("search", "processing", "injection", "completeness")

    def apply(self, star: Star, settings: Settings) -> StarCompleteness:
        result = measure_star(star, settings)
        count("injections", len(result.injections))
        return result


class MeasureCompleteness(StarStep):
    """Searches each star with simulated planets in it, and inverted: `Star` to `StarCompleteness`.

    Args:
        config: gives `search`, `processing`, `injection` and `completeness`.
    """

    dofn_type = MeasureCompletenessDoFn

    def configure(self, settings: Settings, lineage: Lineage) -> tuple[StarDoFn, Lineage]:
        _refuse_events(self.label, lineage)
        total = settings.injection.per_star * sum(len(plan.tasks) for plan in lineage.plans.values())
        check_injection_count(total, settings)
        return self.dofn_type(settings), lineage


def _refuse_events(step: str, lineage: Lineage) -> None:
    if lineage.has_events:
        raise InputError(
            f"{step} works on whole stars, and got events: use ReadStars(stars=...), which also takes a table"
        )
