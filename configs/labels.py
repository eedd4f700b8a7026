"""Which labels are the positive class, which the negative, and which neither."""

from typing import Self

from pydantic import model_validator

from exobeam.configs.fields import Names, Section


def canonical_label(label: str) -> str:
    """Labels match whatever their case and padding, and `1.0` is `1`."""
    text = " ".join(label.upper().split())
    whole, dot, decimals = text.partition(".")
    return whole if dot and whole.lstrip("-").isdigit() and not decimals.strip("0") else text


class LabelScheme(Section):
    """The classes of one catalogue's labels. A blank label is always in neither class."""

    positive: Names = ()
    negative: Names = ()
    ignored: Names = ()

    def knows(self, label: str) -> bool:
        return not label or label in self.ignored or self.has_class(label)

    def has_class(self, label: str) -> bool:
        return label in self.positive or label in self.negative

    def __str__(self) -> str:
        return "; ".join(f"{name}: {', '.join(labels)}" for name, labels in self if labels)


class LabelSettings(Section):
    feature: str | None = None
    """The feature the trainer takes labels from: label, av_training_set or Disposition if unset."""
    positive: Names | None = None
    """Labels of the positive class; the catalogue's usual ones unless set."""
    negative: Names | None = None
    """Labels of the negative class; the catalogue's usual ones unless set."""
    ignored: Names | None = None
    """Labels of neither class; the catalogue's usual ones unless set."""

    @model_validator(mode="after")
    def _check_disjoint(self) -> Self:
        named = [label for labels in self._given().values() for label in labels]
        if twice := sorted({label for label in named if named.count(label) > 1}):
            raise ValueError(f"{', '.join(twice)} is in more than one class")
        return self

    def _given(self) -> dict[str, tuple[str, ...]]:
        return {
            name: tuple(dict.fromkeys(map(canonical_label, labels)))
            for name in LabelScheme.model_fields
            if (labels := getattr(self, name)) is not None
        }

    def over(self, usual: LabelScheme) -> LabelScheme:
        """`usual` with these settings applied. A label named here leaves its usual class."""
        given = self._given()
        moved = {label for labels in given.values() for label in labels}
        kept = {name: tuple(x for x in labels if x not in moved) for name, labels in usual}
        return LabelScheme(**(kept | given))


AUTOVETTER = LabelScheme(
    positive=("PC", "INJ1", "INJ_PLANET"),
    negative=("AFP", "NTP", "INJ2", "INJ3", "INJ_BINARY", "INV", "SCR1", "SCR2", "SCR3"),
    ignored=("UNK",),
)
KOI = LabelScheme(
    positive=("CONFIRMED",),
    negative=("FALSE POSITIVE", "NOT_KOI"),
    ignored=("CANDIDATE", "NOT DISPOSITIONED"),
)
TOI = LabelScheme(positive=("KP", "CP"), negative=("FP", "FA", "EB", "IS", "V", "O"), ignored=("PC", "APC"))
K2_CANDIDATES = LabelScheme(
    positive=("CONFIRMED",), negative=("FALSE POSITIVE", "REFUTED"), ignored=("CANDIDATE",)
)
DATTILO_2019 = LabelScheme(positive=("C",), negative=("E", "J"))
YU_2019 = LabelScheme(positive=("PC",), negative=("EB", "J", "O", "IS", "V"))
GENERIC = LabelScheme(
    positive=(*AUTOVETTER.positive, "CONFIRMED", "PLANET", "1", "TRUE"),
    negative=(*AUTOVETTER.negative, "FALSE POSITIVE", "FP", "EB", "0", "FALSE"),
    ignored=("UNK", "CANDIDATE"),
)

# For shards without a manifest: the features that hold labels, and what those labels mean.
SCHEMES_BY_FEATURE = {"label": GENERIC, "av_training_set": AUTOVETTER, "Disposition": YU_2019}
