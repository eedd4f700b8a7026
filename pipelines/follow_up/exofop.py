"""The table for ExoFOP's bulk upload of planet parameters."""

import re
from collections.abc import Sequence

from exobeam.pipelines.follow_up.chosen import Chosen
from exobeam.transforms.vetting.verdicts import PLANET_CANDIDATE

# These follow other projects' copies of ExoFOP's template, which spells some errors `_err` and some `_unc`.
_COLUMNS = (  # noqa: SIM905
    "target flag disp discovery candname period period_unc epoch epoch_unc depth depth_unc duration "
    "duration_unc inc inc_unc imp imp_unc r_planet r_planet_err ar_star ar_star_err radius radius_unc mass "
    "mass_unc temp temp_unc insol insol_unc dens dens_unc sma sma_unc ecc ecc_unc arg_peri arg_peri_err "
    "time_peri time_peri_unc vsa vsa_unc tag group prop_period paper notes"
).split()
# For each of ExoFOP's values, the columns of candidates.csv that hold it and its error.
_SOURCES = {
    "period": ("period_days", "period_error_days"),
    "epoch": ("epoch_bjd", "epoch_error_days"),
    "depth": ("depth_ppm", "depth_error_ppm"),
    "duration": ("duration_hours", "duration_error_hours"),
    "imp": ("impact", "impact_error"),
    "r_planet": ("radius_ratio", "radius_ratio_error"),
    "radius": ("radius_earth", "radius_error_earth"),
    "temp": ("equilibrium_temperature_k", "equilibrium_temperature_error_k"),
    "insol": ("insolation_earth", "insolation_error_earth"),
}
# A quick fit does not overrule what follow-up has already decided.
_DISPOSITIONS = ("KP", "CP", "PC", "APC", "FP", "FA")
_NOTICE = (
    "\\ UNCONFIRMED: this layout has not been tried on ExoFOP. Compare it with the template there.",
    "\\ Fill in tag and paper, and give each new candidate the next free number of its star.",
)


def exofop_table(events: Sequence[Chosen]) -> bytes:
    lines = [*_NOTICE, "|".join(_COLUMNS)]
    for event in events:
        row = event.row
        toi = re.fullmatch(r"TOI[ -]?(\d+\.\d\d)", row.get("known_as", ""))
        verdict = "PC" if row["verdict"] == PLANET_CANDIDATE else "FP"
        notes = f"exobeam quick fit; signal-to-noise {row['snr']:.1f} in {row['transits']:.0f} transits"
        cells = {
            "target": f"TOI{toi[1]}" if toi else f"TIC{event.star.id}.{event.number:02d}",
            "flag": "newparams" if toi else "newctoi",
            "disp": row["known_label"] if row.get("known_label") in _DISPOSITIONS else verdict,
            "prop_period": "0",
            "notes": "; ".join(filter(None, [notes, row.get("warnings")])).replace("|", "/"),
        }
        for name, sources in _SOURCES.items():
            # Each value's column is followed by that of its error.
            for column, source in zip(_COLUMNS[_COLUMNS.index(name) :], sources, strict=False):
                if row.get(source) is not None:
                    cells[column] = f"{row[source]:.9f}".rstrip("0").rstrip(".")
        lines.append("|".join(cells.get(column, "") for column in _COLUMNS))
    return "\n".join([*lines, ""]).encode()
