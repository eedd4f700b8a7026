"""The light-curve products. How each is named, recognised and read is in its record here."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from exobeam.configs.missions import ArchiveTree, tess_tree


class Header(Protocol):
    def get(self, key: str, default: Any = None, /) -> Any: ...


@dataclass(frozen=True)
class FitsFile:
    """What a product is recognised by. The names of the table and its columns are in upper case."""

    primary: Header
    table_header: Header
    table_name: str
    columns: Collection[str]
    mission: str | None

    def says(self, keyword: str, word: str) -> bool:
        """Whether a keyword of the primary header contains `word`, in any case."""
        return word.lower() in str(self.primary.get(keyword, "")).lower()


@dataclass(frozen=True, kw_only=True)
class Product:
    """One kind of light-curve file. Give `read` for any format, or `recognise` and `flux` for FITS.

    Attributes:
        file_name: a pattern for the start of a file's name, in any case. Its first group is the
            star's id. A FITS file whose name does not fit is identified by its header.
        mission: the mission of its stars, if it has just one.
        read: from a file's bytes and its path to two arrays: full BJD, and flux with NaN where bad.
        recognise: whether a FITS file is this product.
        precedence: settles a file that several products recognise; the highest wins.
        flux, time, quality, cadence: FITS columns. Of several, the first that a file has is used.
        centroids: the columns of the centre of light, in pixels.
        hard_bits: the product's own quality flags, which the masks `hard` and `hardest` add.
        own_bits: quality flags of cadences that are useless in this product, which
            `light_curves.product_flags` applies.
        own_flags: a column of flags, and the switch under `light_curves` that applies them.
        missing_value: what its headers give for a stellar parameter that is unknown.
        archive_name: for `download`, a pattern for a whole file name, with the star's `{id}` to fill
            in. Only a name that fits it, and nothing else from a server, goes into a path.
        archive: where `download` finds it, if that is not with its mission's own products.
    """

    file_name: str | None = None
    mission: str | None = None
    read: Callable[[bytes, str], tuple[Any, Any]] | None = None
    recognise: Callable[[FitsFile], bool] | None = None
    precedence: int = 3
    flux: tuple[str, ...] = ("PDCSAP_FLUX",)
    time: tuple[str, ...] = ("TIME",)
    quality: tuple[str, ...] = ("SAP_QUALITY", "QUALITY")
    cadence: tuple[str, ...] = ("CADENCENO",)
    centroids: tuple[str, str] = ("MOM_CENTR1", "MOM_CENTR2")
    hard_bits: int = 0
    own_bits: int = 0
    own_flags: tuple[str, str] | None = None
    missing_value: float | None = None
    archive_name: str | None = None
    archive: ArchiveTree | None = None

    @cached_property
    def _file_name(self) -> re.Pattern[str] | None:
        return re.compile(self.file_name, re.IGNORECASE) if self.file_name else None

    def star_in(self, name: str) -> int | None:
        """The star's id, if this is the name of one of the product's files."""
        match = self._file_name.match(name) if self._file_name else None
        return int(match[1]) if match else None


def _cadence_seconds(file: FitsFile, usual: float) -> float:
    days = file.table_header.get("TIMEDEL")
    return days * 86400 if isinstance(days, float) and days else usual


def _is_short_cadence(file: FitsFile) -> bool:
    return file.says("OBSMODE", "short") or _cadence_seconds(file, 1800) < 300


def _from_pipeline(mission: str, has_cadence: Callable[[FitsFile], bool], **fields: Any) -> Product:
    """A mission's own product. The community's copy its headers and columns, so they take precedence."""

    def recognise(file: FitsFile) -> bool:
        has_flux = "PDCSAP_FLUX" in file.columns or "SAP_FLUX" in file.columns
        return file.mission == mission and has_flux and has_cadence(file)

    return Product(mission=mission, recognise=recognise, precedence=0, **fields)


CSV = "csv"
# TESS's two flags for it. SPOC blanks these cadences itself, so lightkurve's default mask lets them pass.
_SCATTERED_LIGHT = 2**11 | 2**12

# Best first: this order is the default of `light_curves.products`.
PRODUCTS = {
    "kepler-long": _from_pipeline(
        "kepler",
        lambda file: not _is_short_cadence(file),
        file_name=r"kplr(\d{9})-.*_llc",
        archive_name=r"kplr{id:09d}-\d{{13}}_llc\.fits",
    ),
    "kepler-short": _from_pipeline(
        "kepler",
        _is_short_cadence,
        file_name=r"kplr(\d{9})-.*_slc",
        archive_name=r"kplr{id:09d}-\d{{13}}_slc\.fits",
    ),
    "k2sff": Product(
        file_name=r"hlsp_k2sff_k2_lightcurve_(\d{9})",
        mission="k2",
        recognise=lambda file: file.table_name == "BESTAPER",
        precedence=1,
        flux=("FCOR",),
        time=("T", "TIME"),
        own_flags=("MOVING", "product_flags"),
    ),
    "everest": Product(
        file_name=r"hlsp_everest_k2_llc_(\d{9})",
        mission="k2",
        recognise=lambda file: "CADN" in file.columns and "FRAW" in file.columns,
        precedence=1,
        flux=("FCOR", "FLUX"),
        cadence=("CADN",),
    ),
    "k2-long": _from_pipeline(
        "k2",
        lambda file: not _is_short_cadence(file),
        file_name=r"ktwo(\d{9})-.*_llc",
        archive_name=r"ktwo{id:09d}-c\d{{2,3}}_llc\.fits",
    ),
    "k2-short": _from_pipeline(
        "k2",
        _is_short_cadence,
        file_name=r"ktwo(\d{9})-.*_slc",
        archive_name=r"ktwo{id:09d}-c\d{{2,3}}_slc\.fits",
    ),
    "spoc": _from_pipeline(
        "tess",
        lambda file: 60 < _cadence_seconds(file, 120) < 150,
        file_name=r"tess\d+-s\d+-(\d{16})-.*_lc",
        archive_name=r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-s_lc\.fits",
    ),
    "tess-spoc": _from_pipeline(
        "tess",
        lambda file: _cadence_seconds(file, 120) >= 150,
        file_name=r"hlsp_tess-spoc_tess_phot_(\d{16})-.*_lc",
        archive_name=r"hlsp_tess-spoc_tess_phot_{id:016d}-s\d{{4}}_tess_v\d+_lc\.fits",
        archive=tess_tree("mast/hlsp/tess-spoc/", "hlsps/tess-spoc/", infix="target/", keeps_versions=True),
    ),
    "qlp": Product(
        file_name=r"hlsp_qlp_tess_ffi_s\d+-(\d{16})",
        mission="tess",
        recognise=lambda file: file.says("ORIGIN", "QLP"),
        precedence=1,
        # QLP's detrended columns have been through a spline already, and ours follows.
        flux=("SAP_FLUX", "DET_FLUX", "KSPSAP_FLUX"),
        centroids=("SAP_X", "SAP_Y"),
        hard_bits=2**12 | 2**29 | 2**30,
        missing_value=-1,
        archive_name=r"hlsp_qlp_tess_ffi_s\d{{4}}-{id:016d}_tess_v\d+_llc\.fits",
        archive=tess_tree("mast/hlsp/qlp/", "hlsps/qlp/", keeps_versions=True),
    ),
    "tglc": Product(
        mission="tess",
        recognise=lambda file: file.says("ORIGIN", "TGLC"),
        precedence=1,
        flux=("CAL_APER_FLUX", "CAL_PSF_FLUX"),
        quality=("TESS_FLAGS",),
        cadence=("CADENCE_NUM",),
        own_bits=_SCATTERED_LIGHT,
        own_flags=("TGLC_FLAGS", "tglc_flags"),
    ),
    "eleanor": Product(
        file_name=r"hlsp_(?:gsfc-)?eleanor(?:-lite)?_tess_ffi_(?:tic|s\d+-)(\d+)",
        mission="tess",
        recognise=lambda file: "CORR_FLUX" in file.columns and "RAW_FLUX" in file.columns,
        precedence=1,
        flux=("CORR_FLUX",),
        cadence=("FFIINDEX",),
        centroids=("X_COM", "Y_COM"),
        # eleanor's own two flags mark a bad background and bad pointing.
        own_bits=_SCATTERED_LIGHT | 2**17 | 2**18,
        missing_value=0,
    ),
    "spoc-fast": _from_pipeline(
        "tess",
        lambda file: _cadence_seconds(file, 120) <= 60,
        file_name=r"tess\d+-s\d+-(\d{16})-.*_fast-lc",
        archive_name=r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-a_fast-lc\.fits",
    ),
    # lightkurve saves any other product again, and keeps much of its header.
    "lightkurve": Product(
        recognise=lambda file: file.says("CREATOR", "lightkurve"), precedence=2, flux=("FLUX",)
    ),
    # Tables have no fixed layout, so `transforms.lightcurves.csv_piece` works it out from the header.
    CSV: Product(),
}
