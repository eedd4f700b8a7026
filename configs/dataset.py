"""Settings for a dataset's sets, splits and shards."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exobeam.configs.fields import (
    SPLITS,
    AnyCase,
    Count,
    Fraction,
    Listed,
    Path,
    Section,
    Seed,
)

Shards = Annotated[Count, Field(le=99_999)]


class SplitSettings(Section):
    method: Annotated[Literal["star", "event", "ids", "paper"], AnyCase] = "star"
    """By a hash of the star, by exact fractions of events, by id lists, or as in the paper."""
    train: Fraction = 0.8
    """The share that goes to train."""
    val: Fraction = 0.1
    """The share that goes to val."""
    test: Fraction = 0.1
    """The share that goes to test."""
    seed: Seed = 0
    """Seeds the split, and the order of the records in the shards."""
    train_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: star ids, event ids, or files of them. If empty, every star not listed."""
    val_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: the stars or events of val."""
    test_ids: Annotated[tuple[str, ...], Listed] = ()
    """With `ids`: the stars or events of test."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if abs((total := self.train + self.val + self.test) - 1) > 1e-6:
            raise ValueError(f"train, val and test must add up to 1, not {total:g}")
        listed = self.train_ids or self.val_ids or self.test_ids
        if self.method == "ids" and not listed:
            raise ValueError("method `ids` needs train_ids, val_ids or test_ids")
        if self.method != "ids" and listed:
            raise ValueError(f"id lists need split.method=ids, not {self.method}")
        return self


class ShardCounts(Section):
    train: Shards = 8
    """Files of train."""
    val: Shards = 1
    """Files of val."""
    test: Shards = 1
    """Files of test."""

    def by_split(self) -> dict[str, int]:
        return {split: getattr(self, split) for split in SPLITS}


class OutputSettings(Section):
    shards: ShardCounts = ShardCounts()
    max_failed_star_fraction: Fraction = 0.1
    """If more stars than this fail, the job fails and the dataset is not marked complete."""
    keep_star_results: bool = False
    """Keep each star's result in OUT/.work, so that a later run redoes only what changed."""


class SetSettings(Section):
    """One of several sets that are prepared together."""

    events: Path | None = None
    """Its event table; paths.events unless set."""
    data_dir: Path | None = None
    """Its light curves; paths.data_dir unless set."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """What differs for it, under events, validation, labels, light_curves, processing, injection."""
