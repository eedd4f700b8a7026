"""The default trend follows the star and keeps its transits, and older settings keep their spline."""

import json

import numpy as np
import pytest
from scipy.interpolate import BSpline

import exobeam
from exobeam.configs.model_card import read_card
from exobeam.transforms.jobs.scoring.model import settings_for_card
from exobeam.transforms.numerics.smoothing import share_kept, smooth
from support.tools import ROOT, configured


def smoothed(time, values, weight, scale):
    return smooth(time, values, weight, np.array([0, time.size]), np.array([scale]), 0.0, 1)[0]


def test_the_kernel_solves_the_penalised_least_squares_problem():
    random = np.random.default_rng(0)
    time, values, weight = np.linspace(0, 9.9, 400), random.normal(size=400), random.uniform(0.5, 2, 400)
    basis = BSpline.design_matrix(time, -0.05 + 0.25 * np.arange(-3, 44), 3).toarray()
    differences = [np.diff(np.eye(43), order, axis=0) for order in (1, 2, 3)]
    penalty = (
        0.054
        * weight.sum()
        / 40
        * sum(x * d.T @ d for x, d in zip((1e-6, 1e-2, 1), differences, strict=True))
    )
    plain = basis @ np.linalg.solve(basis.T * weight @ basis + penalty, basis.T @ (weight * values))
    assert smoothed(time, values, weight, 1.0) == pytest.approx(plain, abs=1e-9)


@pytest.mark.parametrize("duration", [0.03, 0.1, 0.3])
def test_the_share_of_a_box_that_is_kept_is_as_predicted(duration):
    time = np.arange(0, 20, 0.001)
    box = (np.abs(time - 10.1) < duration / 2).astype(float)
    kept = (box - smoothed(time, box, np.ones(time.size), 1.0)) @ box / box.sum()
    assert kept == pytest.approx(share_kept(duration, 1.0), abs=0.03)


@pytest.mark.parametrize("epoch", [40.3, 41.5, 43.0, 44.2])
def test_a_masked_transit_keeps_its_depth_on_a_curved_trend(epoch):
    time = np.arange(0, 90, 0.0204)
    inside = np.abs(time - epoch) < 0.22
    flux = (1 - 3e-4 * inside) * (1 + 2e-3 * np.sin(2 * np.pi * time / 6)) + np.random.default_rng(1).normal(
        0, 2e-5, time.size
    )
    curve = exobeam.detrend(time, flux, events=[(200, epoch, 10.6)])
    assert 1 - curve.flux[inside].mean() == pytest.approx(3e-4, rel=0.1)


@pytest.mark.parametrize("minutes", [0.33, 2, 30])
def test_a_long_transit_that_is_not_masked_is_kept_at_any_cadence(minutes):
    time = np.arange(0, 27, minutes / 1440)
    inside = np.abs(time - 11) < 0.25
    flux = 1 - 2e-3 * inside + np.random.default_rng(2).normal(0, 1e-4 * np.sqrt(30 / minutes), time.size)
    assert 1 - exobeam.detrend(time, flux).flux[inside].mean() == pytest.approx(2e-3, rel=0.05)


def test_a_fast_rotator_is_followed():
    time = np.arange(0, 27, 10 / 1440)
    flux = 1 + 0.01 * np.sin(2 * np.pi * time / 0.6) + np.random.default_rng(3).normal(0, 3e-4, time.size)
    assert exobeam.detrend(time, flux).flux.std() == pytest.approx(3e-4, rel=0.1)


def test_whatever_was_made_with_the_spline_keeps_it(tmp_path):
    (tmp_path / "own.json").write_text(json.dumps({"processing": {"normalize_args": {"bkspace_min": 0.5}}}))
    cards = map(read_card, map(str, (ROOT / "tests/formats/v1").glob("**/model.json")))
    older = [settings_for_card(card, configured()) for card in cards]
    given = [configured(preset=tmp_path / "own.json"), configured("processing.normalize_args.bkspace_num=5")]
    assert older and {
        x.processing.normalize_method for x in (*older, *given, configured(preset="astronet"))
    } == {"spline"}
    assert configured().processing.normalize_method == "adaptive"
