"""Settings for a dataset's sets, splits and shards."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    SPLITS,
    AnyCase,
    Fraction,
    Listed,
    Path,
    PositiveFloat,
    PositiveInt,
    Section,
    Seed,
)

Shards = Annotated[PositiveInt, Field(le=99_999)]


class SplitSettings(Section):
    """How the events are divided into train, val and test."""

    method: Annotated[Literal["star", "event", "ids", "paper"], AnyCase] = "star"
    """How events are assigned to train, val and test. `star` uses a hash of the star's id, so no star is in
    two splits. `event` takes exact fractions of the events. `ids` uses the three lists of ids. `paper`
    repeats the split of Shallue & Vanderburg 2018."""
    train: Fraction = 0.8
    """The fraction that goes to the training split. The three fractions must add up to 1."""
    val: Fraction = 0.1
    """The fraction that goes to the validation split."""
    test: Fraction = 0.1
    """The fraction that goes to the test split."""
    seed: Seed = 0
    """The random seed for the split, and for the order of the records in the shards."""
    train_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `split.method=ids`: the training split, as star ids, event ids, or files of them. If empty, it
    gets everything that the other two lists do not name."""
    val_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `split.method=ids`: the validation split, as star ids, event ids, or files of them."""
    test_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `split.method=ids`: the test split, as star ids, event ids, or files of them."""

    @model_validator(mode="after")
    def _check_fractions_and_ids(self) -> Self:
        total = self.train + self.val + self.test
        if abs(total - 1) > 1e-6:
            raise ValueError(f"train, val and test must add up to 1, not {total:g}")
        has_ids = self.train_ids or self.val_ids or self.test_ids
        if self.method == "ids" and not has_ids:
            raise ValueError("method `ids` needs train_ids, val_ids or test_ids")
        if self.method != "ids" and has_ids:
            raise ValueError(f"id lists need split.method=ids, not {self.method}")
        return self


class ShardCounts(Section):
    train: Shards | None = None
    """The number of shard files for the training split. If not set, it is 8, or as many as
    `output.max_shard_megabytes` calls for."""
    val: Shards | None = None
    """The same for the validation split, which has 1 unless it is large."""
    test: Shards | None = None
    """The same for the test split, which has 1 unless it is large."""

    def by_split(self) -> dict[str, int | None]:
        return {split: getattr(self, split) for split in SPLITS}


class OutputSettings(Section):
    """How a job's output is sharded, and when it counts as complete."""

    shards: ShardCounts = ShardCounts()
    max_shard_megabytes: PositiveFloat = 512.0
    """The largest size of a shard, wherever the number of shards is not set. A record that is larger by
    itself gets a shard of its own."""
    max_failed_star_fraction: Fraction = 0.1
    """If more than this fraction of the stars fail, the job fails. Its output is kept, but is not marked
    complete."""
    keep_star_results: bool = False
    """Keep each star's result in the output's `.work` folder after the job ends, so that a later run redoes
    only the stars that changed."""

    @property
    def max_shard_bytes(self) -> int:
        return int(self.max_shard_megabytes * 2**20)


class SetSettings(Section):
    """One of several datasets that one `prepare` makes together."""

    events: Path | None = None
    """This set's event table. If not set, it is `paths.events`."""
    data_dir: Path | None = None
    """This set's folder of light curves. If not set, it is `paths.data_dir`."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The settings that differ for this set. They may be in the sections `events`, `validation`, `labels`,
    `light_curves`, `processing` and `injection`."""
