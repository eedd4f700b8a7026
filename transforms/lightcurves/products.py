"""The FITS light-curve products: how each is recognised, and where it keeps what."""

from dataclasses import dataclass

from exobeam.transforms.lightcurves.fits import Header, Table
from exobeam.transforms.missions import FIRST_K2_ID, Star, parse_star_id, whole_campaign

# lightkurve's masks.
_KEPLER_MASKS = {"none": 0, "default": 1130799, "hard": 1664431, "hardest": 2096639}
_TESS_MASKS = {"none": 0, "default": 17087, "hard": 24319, "hardest": 65535}


@dataclass(frozen=True)
class Layout:
    """Column names. Of several, the first that a file has is used."""

    flux: tuple[str, ...]
    quality: tuple[str, ...] = ("SAP_QUALITY", "QUALITY")
    time: tuple[str, ...] = ("TIME",)
    cadence: tuple[str, ...] = ("CADENCENO",)
    centroids: tuple[str, str] = ("MOM_CENTR1", "MOM_CENTR2")
    hard_bits: int = 0  # The product's own flags, which the masks hard and hardest add.


_MISSION_PIPELINE = Layout(flux=("PDCSAP_FLUX",))

LAYOUTS = {
    "kepler-long": _MISSION_PIPELINE,
    "kepler-short": _MISSION_PIPELINE,
    "k2-long": _MISSION_PIPELINE,
    "k2-short": _MISSION_PIPELINE,
    "k2sff": Layout(flux=("FCOR",), time=("T", "TIME")),
    "everest": Layout(flux=("FCOR", "FLUX"), cadence=("CADN",)),
    "spoc": _MISSION_PIPELINE,
    "spoc-fast": _MISSION_PIPELINE,
    "tess-spoc": _MISSION_PIPELINE,
    # QLP's detrended columns have been through a spline already, and ours follows.
    "qlp": Layout(
        flux=("SAP_FLUX", "DET_FLUX", "KSPSAP_FLUX"),
        centroids=("SAP_X", "SAP_Y"),
        hard_bits=2**12 | 2**29 | 2**30,
    ),
    "tglc": Layout(flux=("CAL_APER_FLUX", "CAL_PSF_FLUX"), quality=("TESS_FLAGS",), cadence=("CADENCE_NUM",)),
    "lightkurve": Layout(flux=("FLUX",)),
}


def quality_bits(mask: str | int, mission: str | None) -> int:
    if isinstance(mask, int):
        return mask
    return (_TESS_MASKS if mission == "tess" else _KEPLER_MASKS)[mask]


def recognise(primary: Header, table: Table, mission: str | None) -> str | None:
    """The product that a file is, from its content alone."""
    origin = str(primary.get("ORIGIN", "")).upper()
    if "lightkurve" in str(primary.get("CREATOR", "")).lower():
        return "lightkurve"
    if "QLP" in origin:
        return "qlp"
    if "TGLC" in origin:
        return "tglc"
    if table.name == "BESTAPER":
        return "k2sff"
    if "CADN" in table.columns and "FRAW" in table.columns:
        return "everest"
    if "PDCSAP_FLUX" not in table.columns and "SAP_FLUX" not in table.columns:
        return None
    cadence_days = table.header.get("TIMEDEL")
    seconds = cadence_days * 86400 if isinstance(cadence_days, float) else None
    if mission == "tess":
        return "spoc" if not seconds or 60 < seconds < 150 else "spoc-fast" if seconds <= 60 else "tess-spoc"
    if mission in ("kepler", "k2"):
        short = "short" in str(primary.get("OBSMODE", "")) or (seconds or 1800) < 300
        return f"{mission}-{'short' if short else 'long'}"
    return None


def mission_of(primary: Header) -> str | None:
    names = {str(primary.get(key, "")).lower() for key in ("MISSION", "TELESCOP")}
    if "tess" in names:
        return "tess"
    if "k2" in names or primary.get("CAMPAIGN") is not None:
        return "k2"
    return "kepler" if "kepler" in names else None


def star_of(primary: Header) -> Star | None:
    for key in ("KEPLERID", "TICID", "OBJECT"):
        if parsed := parse_star_id(str(primary.get(key, ""))):
            mission = parsed[0] or mission_of(primary)
            if mission == "kepler" and parsed[1] >= FIRST_K2_ID:
                mission = "k2"
            return Star(mission or "other", parsed[1])
    return None


def segment_of(primary: Header) -> int | None:
    """The quarter, campaign or sector."""
    for key in ("QUARTER", "CAMPAIGN", "SECTOR"):
        if (text := str(primary.get(key, ""))).isdigit():
            return whole_campaign(int(text)) if key == "CAMPAIGN" else int(text)
    return None
