"""Which product a file is, and which star, mission and segment its header names."""

from collections.abc import Iterator

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSIONS, OTHER, mission_of_id
from exobeam.configs.products import PRODUCTS, FitsFile, Header, Product
from exobeam.errors import SettingsError
from exobeam.transforms.star_ids import FIRST_GAIA_ID, StarId, parse_star_id
from exobeam.user_code import load_object

_ID_KEYWORDS = (*dict.fromkeys(x.id_keyword for x in MISSIONS.values() if x.id_keyword), "TIC_ID", "OBJECT")
_GAIA_KEYWORDS = ("GAIADR3", "GAIA_ID", "GAIAID", "GAIADR2", "GAIA-ID", "OBJECT")


def known_products(settings: LightCurveSettings) -> dict[str, Product]:
    """The user's own products that the settings name, and then all the built-in ones."""
    return dict(_own_products(settings)) | PRODUCTS


def _own_products(settings: LightCurveSettings) -> Iterator[tuple[str, Product]]:
    for name in settings.products:
        if name not in PRODUCTS:
            product = load_object(name, f"the product {name}", SettingsError)
            if not (
                isinstance(product, Product) and (product.recognise or (product.read and product.file_name))
            ):
                raise SettingsError(
                    f"light_curves.products: {name} must be an exobeam.plug_ins.Product that has `file_name` "
                    "and `read`, or `recognise`"
                )
            if product.mission not in (None, *MISSIONS):
                raise SettingsError(f"the mission of {name} must be one of {', '.join(MISSIONS)}")
            yield name, product


def recognise(file: FitsFile, products: dict[str, Product]) -> str | None:
    """The product that a FITS file is, from its content alone."""
    ranked = sorted(products.items(), key=lambda item: -item[1].precedence)
    return next((name for name, product in ranked if product.recognise and product.recognise(file)), None)


def mission_of(primary: Header) -> str | None:
    stated = {str(primary.get(key, "")).lower() for key in ("MISSION", "TELESCOP")}
    # K2's headers name Kepler as the telescope, so a later mission is tried before an earlier one.
    for name, mission in reversed(MISSIONS.items()):
        has_own_keyword = mission.inherits and primary.get(mission.segment_keyword or "") is not None
        if name != OTHER and (name in stated or has_own_keyword):
            return name
    return None


def star_of(primary: Header) -> StarId | None:
    for key in _ID_KEYWORDS:
        # Some tools write 0 for an id that they do not know.
        if (parsed := parse_star_id(str(primary.get(key, "")))) and parsed[1]:
            return StarId(mission_of_id(parsed[0] or mission_of(primary) or OTHER, parsed[1]), parsed[1])
    return None


def gaia_ids_of(primary: Header) -> set[int]:
    parsed = (parse_star_id(str(primary.get(key, ""))) for key in _GAIA_KEYWORDS)
    return {found[1] for found in parsed if found and found[1] >= FIRST_GAIA_ID}


def segment_of(primary: Header) -> int | None:
    """The quarter, campaign or sector."""
    for mission in MISSIONS.values():
        if mission.segment_keyword and (text := str(primary.get(mission.segment_keyword, ""))).isdigit():
            return mission.whole_segment(int(text))
    return None
