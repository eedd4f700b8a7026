"""The light-curve products. Each `Product` here says how its files are named, recognised and read."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

from exobeam.configs.missions import MISSIONS, ArchiveTree, tess_tree


class Header(Protocol):
    """A FITS header, or anything else that looks up keywords as a dict does."""

    def get(self, key: str, default: Any = None, /) -> Any: ...


@dataclass(frozen=True)
class FitsFile:
    """The parts of a FITS file that a product's `recognise` function is given.

    Attributes:
        primary: the primary header. Read a keyword with `primary.get("ORIGIN")`.
        table_header: the header of the light curve's table, which is read in the same way.
        table_name: the name of that table, in upper case.
        columns: the names of the table's columns, in upper case.
        mission: the mission that the primary header indicates, such as `kepler`, `k2` or `tess`; None if it
            indicates none.
    """

    primary: Header
    table_header: Header
    table_name: str
    columns: Collection[str]
    mission: str | None

    def says(self, keyword: str, word: str) -> bool:
        """Tests the value of a keyword in the primary header.

        Args:
            keyword: the header keyword, such as `ORIGIN`.
            word: the text to look for. Case does not matter.

        Returns:
            Whether the keyword's value contains `word`.
        """
        return word.lower() in str(self.primary.get(keyword, "")).lower()


@dataclass(frozen=True, kw_only=True)
class Product:
    """One kind of light-curve file, and how to read it.

    For a file of any format, give `file_name` and `read`. For a FITS table, give `recognise` and the names of
    its columns instead of `read`. To use the product, add it to the setting `light_curves.products` as
    `module:name`.

    Attributes:
        file_name: a regular expression for the start of a file's name, matched in any case. Its first group
            is the star's id. A FITS file whose name does not match is identified by its header.
        mission: the mission of all its stars (`kepler`, `k2`, `tess` or `other`), if there is only one.
        read: a function that takes a file's bytes and its path, and returns two arrays: the times as full
            BJD, and the flux with NaN where it is bad.
        recognise: a function that takes a `FitsFile`, and returns whether the file is this product.
        precedence: if several products recognise a file, the one with the highest precedence reads it. The
            default is above that of every built-in product.
        any_flux_unit: whether the flux is converted from the unit that the file states for it, such as ppm or
            magnitudes. An archive's product sets it to false, because its unit is always a flux.
        flux: names for the flux column. Here and for the next three, the first name that a file has is used.
        time: names for the time column.
        quality: names for the column of quality flags.
        cadence: names for the column of cadence numbers.
        centroids: the names of the two columns with the centre of light, in pixels.
        hard_bits: the product's own quality flags, which the masks `hard` and `hardest` also reject.
        own_bits: the quality flags of cadences that are useless in this product. They are rejected if
            `light_curves.product_flags` is true.
        own_flags: the name of a further column of flags, and the name of the setting under `light_curves`
            that switches it on. Cadences at which the column is not zero are then dropped.
        missing_value: the number that its headers give for a stellar parameter that is unknown.
        archive_name: for `exobeam download`, a regular expression for a whole file name, in which `{id}` is
            filled in with the star's id. A name that a server lists goes into a local path only if it
            matches.
        archive: the archive folders in which `exobeam download` finds it, if they are not those of its
            mission's own products.

    Example:
        >>> def read_npz(data, path):
        ...     arrays = np.load(io.BytesIO(data))
        ...     return arrays["bjd"], arrays["flux"]
        >>> NPZ = Product(file_name="star([0-9]+)[.]npz", read=read_npz, mission="kepler")
    """

    file_name: str | None = None
    mission: str | None = None
    read: Callable[[bytes, str], tuple[Any, Any]] | None = None
    recognise: Callable[[FitsFile], bool] | None = None
    precedence: int = 3
    any_flux_unit: bool = True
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
    def _file_name_pattern(self) -> re.Pattern[str] | None:
        return re.compile(self.file_name, re.IGNORECASE) if self.file_name else None

    def star_id_from_name(self, name: str) -> int | None:
        """Returns the star's id from a file name, or None if the name is not one of this product's."""
        match = self._file_name_pattern.match(name) if self._file_name_pattern else None
        return int(match[1]) if match else None


def _cadence_seconds(file: FitsFile, default: float) -> float:
    days = file.table_header.get("TIMEDEL")
    return days * 86400 if isinstance(days, float) and days else default


def _is_short_cadence(file: FitsFile) -> bool:
    return file.says("OBSMODE", "short") or _cadence_seconds(file, 1800) < 300


def _official_product(mission: str, has_cadence: Callable[[FitsFile], bool], **fields: Any) -> Product:
    """Describes a product of a mission's own pipeline.

    It has the lowest precedence, because community products copy its headers and columns.
    """

    def recognise(file: FitsFile) -> bool:
        has_flux = "PDCSAP_FLUX" in file.columns or "SAP_FLUX" in file.columns
        return file.mission == mission and has_flux and has_cadence(file)

    return Product(mission=mission, recognise=recognise, precedence=0, any_flux_unit=False, **fields)


CSV, PIXELS = "csv", "pixels"
# TESS's two quality flags for scattered light. SPOC blanks these cadences itself, so lightkurve's default
# mask does not reject them.
_SCATTERED_LIGHT = 2**11 | 2**12

# The products are in order of preference, which is the default of `light_curves.products`.
PRODUCTS = {
    "kepler-long": _official_product(
        "kepler",
        lambda file: not _is_short_cadence(file),
        file_name=r"kplr(\d{9})-.*_llc",
        archive_name=r"kplr{id:09d}-\d{{13}}_llc\.fits",
    ),
    "kepler-short": _official_product(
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
        any_flux_unit=False,
        flux=("FCOR",),
        time=("T", "TIME"),
        own_flags=("MOVING", "product_flags"),
    ),
    "everest": Product(
        file_name=r"hlsp_everest_k2_llc_(\d{9})",
        mission="k2",
        recognise=lambda file: "CADN" in file.columns and "FRAW" in file.columns,
        precedence=1,
        any_flux_unit=False,
        flux=("FCOR", "FLUX"),
        cadence=("CADN",),
    ),
    "k2-long": _official_product(
        "k2",
        lambda file: not _is_short_cadence(file),
        file_name=r"ktwo(\d{9})-.*_llc",
        archive_name=r"ktwo{id:09d}-c\d{{2,3}}_llc\.fits",
    ),
    "k2-short": _official_product(
        "k2",
        _is_short_cadence,
        file_name=r"ktwo(\d{9})-.*_slc",
        archive_name=r"ktwo{id:09d}-c\d{{2,3}}_slc\.fits",
    ),
    "spoc": _official_product(
        "tess",
        lambda file: 60 < _cadence_seconds(file, 120) < 150,
        file_name=r"tess\d+-s\d+-(\d{16})-.*_lc",
        archive_name=r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-s_lc\.fits",
    ),
    "tess-spoc": _official_product(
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
        any_flux_unit=False,
        # SAP_FLUX comes first, because the other columns are detrended already and would be detrended twice.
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
        any_flux_unit=False,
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
        any_flux_unit=False,
        flux=("CORR_FLUX",),
        cadence=("FFIINDEX",),
        centroids=("X_COM", "Y_COM"),
        # eleanor's own two flags mark a bad background and bad pointing.
        own_bits=_SCATTERED_LIGHT | 2**17 | 2**18,
        missing_value=0,
    ),
    "spoc-fast": _official_product(
        "tess",
        lambda file: _cadence_seconds(file, 120) <= 60,
        file_name=r"tess\d+-s\d+-(\d{16})-.*_fast-lc",
        archive_name=r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-a_fast-lc\.fits",
    ),
    # A file that lightkurve saved keeps much of the original product's header, so this must outrank that.
    "lightkurve": Product(
        recognise=lambda file: file.says("CREATOR", "lightkurve"), precedence=2, flux=("FLUX",)
    ),
    # Users' tables have no fixed layout, so `lightcurves/table_piece.py` works it out from the header.
    CSV: Product(),
    # A star that has only pixel files gets its light curve from them.
    PIXELS: Product(),
}


def _pixel_product(mission: str, file_name: str, archive_name: str) -> Product:
    """Describes a mission's pixel files, which lie beside its light curves or in a tree like theirs."""
    tree = MISSIONS[mission].archive
    assert tree
    mirror, mast = (
        x.replace("lightcurves", "target_pixel_files") for x in (tree.mirror_root, tree.mast_root)
    )
    archive = replace(tree, mirror_root=mirror, mast_root=mast)
    return Product(mission=mission, file_name=file_name, archive_name=archive_name, archive=archive)


PIXEL_PRODUCTS = {
    "kepler-pixels": _pixel_product(
        "kepler", r"kplr(\d{9})-.*-targ", r"kplr{id:09d}-\d{{13}}_lpd-targ\.fits(\.gz)?"
    ),
    "k2-pixels": _pixel_product(
        "k2", r"ktwo(\d{9})-.*-targ", r"ktwo{id:09d}-c\d{{2,3}}_lpd-targ\.fits(\.gz)?"
    ),
    "tess-pixels": _pixel_product(
        "tess", r"tess\d+-s\d+-(\d{16})-.*[_-]tp", r"tess\d{{13}}-s\d{{4}}-{id:016d}-\d{{4}}-s_tp\.fits"
    ),
}
