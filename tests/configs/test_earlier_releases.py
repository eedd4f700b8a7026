"""A stored model reads the products that are newer than it is."""

from exobeam.configs.earlier_releases import products_for_model
from exobeam.configs.products import PRODUCTS


def test_a_model_of_any_product_also_reads_a_newer_one_last():
    assert products_for_model(list(PRODUCTS), ["newer", *PRODUCTS]) == [*PRODUCTS, "newer"]


def test_a_model_of_chosen_products_gains_only_plug_ins():
    assert products_for_model(["spoc"], ["mine:NPZ", "newer", *PRODUCTS]) == ["spoc", "mine:NPZ"]
