"""Says which labels are the positive class, which the negative, and which neither."""

from typing import Self

from pydantic import model_validator

from exobeam.configs.fields import Names, Section


def canonical_label(label: str) -> str:
    """Returns the form in which labels are compared: upper case, single spaces, and `1` for `1.0`."""
    text = " ".join(label.upper().split())
    whole, dot, decimals = text.partition(".")
    is_whole_number = dot and whole.lstrip("-").isdigit() and not decimals.strip("0")
    return whole if is_whole_number else text


class LabelScheme(Section):
    """The class that each of a catalogue's labels belongs to. A blank label is always in neither class.

    Attributes:
        positive: the labels of the positive class, usually the planets.
        negative: the labels of the negative class.
        ignored: the labels that are valid but in neither class, and so are never trained on.
    """

    positive: Names = ()
    negative: Names = ()
    ignored: Names = ()

    def knows(self, label: str) -> bool:
        """Whether a label is blank, or is in any of the three lists."""
        return not label or label in self.ignored or self.has_class(label)

    def has_class(self, label: str) -> bool:
        return label in self.positive or label in self.negative

    def __str__(self) -> str:
        return "; ".join(f"{name}: {', '.join(labels)}" for name, labels in self if labels)


class LabelSettings(Section):
    """Changes to which labels count as positive, negative or neither."""

    feature: str | None = None
    """The feature of the examples from which the trainer reads labels. If not set, it is `label`,
    `av_training_set` or `Disposition`, whichever the examples have."""
    positive: Names | None = None
    """The labels of the positive class, usually the planets. If not set, they are the catalogue's usual
    ones."""
    negative: Names | None = None
    """The labels of the negative class. If not set, they are the catalogue's usual ones."""
    ignored: Names | None = None
    """The labels that are in neither class, and so are never trained on. If not set, they are the catalogue's
    usual ones."""

    @model_validator(mode="after")
    def _check_disjoint(self) -> Self:
        named = [label for labels in self._labels_by_class().values() for label in labels]
        if twice := sorted({label for label in named if named.count(label) > 1}):
            raise ValueError(f"{', '.join(twice)} is in more than one class")
        return self

    def _labels_by_class(self) -> dict[str, tuple[str, ...]]:
        """Returns the canonical labels of each class that these settings set."""
        return {
            name: tuple(dict.fromkeys(map(canonical_label, labels)))
            for name in LabelScheme.model_fields
            if (labels := getattr(self, name)) is not None
        }

    def over(self, usual: LabelScheme) -> LabelScheme:
        """Returns a catalogue's usual scheme with these settings applied.

        A class that is set here replaces the usual one, and its labels are taken out of the other classes.
        """
        overridden = self._labels_by_class()
        moved = {label for labels in overridden.values() for label in labels}
        kept = {name: tuple(label for label in labels if label not in moved) for name, labels in usual}
        return LabelScheme(**(kept | overridden))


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
# Rao et al. 2021 added the TOI table's dispositions to Yu et al.'s.
YU_2019 = LabelScheme(positive=("PC", "KP", "CP"), negative=("EB", "J", "O", "IS", "V", "FP", "FA"))
GENERIC = LabelScheme(
    positive=(*AUTOVETTER.positive, "CONFIRMED", "PLANET", "1", "TRUE"),
    negative=(*AUTOVETTER.negative, "FALSE POSITIVE", "FP", "EB", "0", "FALSE"),
    ignored=("UNK", "CANDIDATE"),
)

# The label that each of a vetter's decisions stands for, all of which GENERIC knows. To be unsure is no vote.
LABEL_OF_DECISION = {"planet": "PC", "binary": "EB", "off_target": "FP", "false_alarm": "NTP", "unsure": ""}

# For shards without a manifest: the features that hold labels, and what those labels mean.
SCHEMES_BY_FEATURE = {"label": GENERIC, "av_training_set": AUTOVETTER, "Disposition": YU_2019}
