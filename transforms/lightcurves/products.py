"""Recognises a file's product, and reads the star, mission and segment from its FITS header."""

from collections.abc import Iterator

from exobeam.configs.inputs import LightCurveSettings
from exobeam.configs.missions import MISSIONS, OTHER, mission_of_id
from exobeam.configs.products import PRODUCTS, FitsFile, Header, Product
from exobeam.errors import SettingsError
from exobeam.transforms.star_ids import FIRST_GAIA_ID, StarId, parse_star_id
from exobeam.user_code import load_object

_MISSION_ID_KEYWORDS = [mission.id_keyword for mission in MISSIONS.values() if mission.id_keyword]
_ID_KEYWORDS = (*dict.fromkeys(_MISSION_ID_KEYWORDS), "TIC_ID", "OBJECT")
_GAIA_KEYWORDS = ("GAIADR3", "GAIA_ID", "GAIAID", "GAIADR2", "GAIA-ID", "OBJECT")


def known_products(settings: LightCurveSettings) -> dict[str, Product]:
    """Returns the user's own products that the settings name, and then all the built-in ones, by name."""
    return dict(_plug_in_products(settings)) | PRODUCTS


def _plug_in_products(settings: LightCurveSettings) -> Iterator[tuple[str, Product]]:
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
    """Returns the name of the product that a FITS file is, judged from its content; None if none fits."""
    ranked = sorted(products.items(), key=lambda item: -item[1].precedence)
    return next((name for name, product in ranked if product.recognise and product.recognise(file)), None)


def mission_of(primary: Header) -> str | None:
    stated = {str(primary.get(key, "")).lower() for key in ("MISSION", "TELESCOP")}
    # K2's headers name Kepler as the telescope, so a later mission is tried before an earlier one.
    for name, mission in reversed(MISSIONS.items()):
        has_segment_keyword = mission.inherits and primary.get(mission.segment_keyword or "") is not None
        if name != OTHER and (name in stated or has_segment_keyword):
            return name
    return None


def star_of(primary: Header) -> StarId | None:
    for key in _ID_KEYWORDS:
        prefix_mission, star_id = parse_star_id(str(primary.get(key, ""))) or (None, 0)
        if star_id:  # Some tools write 0 for an id that they do not know.
            mission = prefix_mission or mission_of(primary) or OTHER
            return StarId(mission_of_id(mission, star_id), star_id)
    return None


def gaia_ids_of(primary: Header) -> set[int]:
    parsed = (parse_star_id(str(primary.get(key, ""))) for key in _GAIA_KEYWORDS)
    return {star_id for _, star_id in filter(None, parsed) if star_id >= FIRST_GAIA_ID}


def segment_of(primary: Header) -> int | None:
    """Returns the number of the quarter, campaign or sector, if the header gives it."""
    for mission in MISSIONS.values():
        if mission.segment_keyword and (text := str(primary.get(mission.segment_keyword, ""))).isdigit():
            return mission.whole_segment(int(text))
    return None
