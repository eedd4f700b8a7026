"""The report's page behaves in a browser, and its decisions come back as labels."""

import re
import shutil

import pytest

import exobeam
from exobeam.errors import InputError
from exobeam.pipelines import report as report_module
from exobeam.pipelines.report.candidates import candidates_section
from exobeam.pipelines.report.sheet import Sheet
from support.browser import opened, saved_decisions
from support.tools import configured, csv_rows, write_rows

MARKUP = "</script><img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def found(real, tmp_path_factory):
    """Five real planets and a single transit. The low limit makes the two giants fail a test."""
    config = configured("vetting.score=false", "vetting.limits.radius_earth=8")
    folder, toi = tmp_path_factory.mktemp("found"), real / "tables/toi_archive.csv"
    exobeam.find(data_dir=real / "tess", output_dir=folder, stellar=toi, config=config)
    return folder


def many(folder, count, **cells):
    rows = [
        {"star_id": n, "mission": "tess", "period_days": 1 + n % 97, "epoch_bjd": 2459000.123}
        | {
            "duration_hours": 2,
            "score": n / count,
            "radius_earth": round(2.2985 + n / 1000, 4),
            "label": "PC",
        }
        for n in range(1, count + 1)
    ]
    rows[-1] |= cells
    exobeam.report(output=folder / "r.html", candidates=write_rows(folder / "c.csv", rows))
    return folder / "r.html"


def listed(page):
    return page.locator("#ranking tbody a").all_inner_texts()


def test_filters_take_full_values_and_say_what_they_do_not_understand(browser, tmp_path):
    page, trouble = opened(browser, many(tmp_path, 10_000, label=MARKUP))
    assert (
        page.locator("#ranking tbody td").nth(len(page.locator("#ranking th").all()) - 1).inner_text()
        == MARKUP
    )
    for terms, stars in {
        "radius<2.3": [1],
        "radius_earth <= 2.3015": [3, 2, 1],
        "score<0.0002": [1],
        "score<=0.0002": [2, 1],
        "period_days=5 score>0.98": [9995, 9898, 9801],
        "TIC 123": [123],
        "KIC 123": [],
    }.items():
        page.fill("#filter", terms)
        assert listed(page) == [f"{star}_1" for star in stars] and not page.inner_text("#filter-problem")
    for term in ("mass>1", "score>high", "score=>1"):
        page.fill("#filter", term)
        assert "is not understood" in page.inner_text("#filter-problem")
    page.fill("#filter", "score<0.00035")
    page.get_by_role("button", name="radius").click()
    assert listed(page) == ["1_1", "2_1", "3_1"] and page.title() == "exobeam report" and not trouble


def test_the_address_holds_the_filter_the_sort_and_the_event(browser, found):
    page, trouble = opened(browser, found / "report.html")
    every = listed(page)
    page.select_option("#verdict", "planet_candidate")
    page.get_by_role("button", name="period").click()
    planets = listed(page)
    assert planets == ["440887364_2", "413248763_1", "440887364_1"]
    page.keyboard.press("v")
    page.keyboard.press("ArrowRight")
    page.reload()
    assert planets[1] in page.inner_text("#sheet-title") and page.inner_text("#place") == "2 of 3"
    page.go_back()
    assert listed(page) == planets
    page.go_back()
    page.go_back()
    assert listed(page) == every and page.input_value("#verdict") == ""
    page.goto(f"{(found / 'report.html').as_uri()}#verdict=planet_candidate&event=35516889_1")
    assert "outside the filter" in page.inner_text("#place")
    assert "too large for a planet." in page.inner_text("#failures") and "failed" in page.inner_text(
        "#panels"
    )
    exofop, simbad = (link.get_attribute("href") for link in page.locator("#links a").all())
    assert exofop.endswith("target.php?id=35516889") and "Coord=148.4" in simbad and not trouble


def test_a_single_transit_is_counted_filtered_and_has_a_sheet(browser, found):
    page, trouble = opened(browser, found / "report.html")
    assert "single transit\n1" in page.inner_text("#candidates > dl")
    page.select_option("#verdict", "single_transit")
    page.click("#ranking tbody a")
    assert "allowed periods" in page.inner_text("#facts") and page.locator("#panels > svg").count() == 4
    assert not trouble


def test_the_page_fits_a_laptop_a_phone_and_a_sheet_of_paper(browser, found):
    page, _ = opened(browser, found / "report.html")
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.locator("#ranking").bounding_box()["width"] <= width
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.keyboard.press("v")
    assert page.evaluate("document.documentElement.scrollHeight") <= 720
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) == 1
    page.emulate_media(media="print")
    assert page.is_visible("#sheet-title") and page.inner_text("#sheet-title").startswith("TIC ")


def test_sheets_beyond_the_pages_own_are_in_a_folder(browser, found, real, tmp_path, monkeypatch):
    monkeypatch.setattr(report_module, "SHEETS_IN_PAGE", 2)
    output = tmp_path / "my report.html"
    assert (
        exobeam.report(output=output, candidates=found / "candidates.csv", data_dir=real / "tess").sheets == 6
    )
    page = browser.new_page()
    page.goto(f"{output.as_uri()}#event=25155310_1")
    page.wait_for_selector("#panels > svg")
    shutil.rmtree(tmp_path / "my report_sheets")
    page.reload()
    page.wait_for_selector("text=which is not beside this page")


def test_any_of_two_thousand_sheets_can_be_reached(browser, tmp_path):
    many(tmp_path, 2000)
    section = candidates_section(str(tmp_path / "c.csv"), None, configured(), 1, {})
    sheets = [Sheet(n, f"{2001 - n}_1", f"<svg><text>rank {n}</text></svg>") for n in range(1, 2001)]
    report_module.write_page(str(tmp_path / "r.html"), {"candidates": section | {"sheets": sheets}})
    page = browser.new_page()
    page.goto((tmp_path / "r.html").as_uri())
    for star in (2000, 1801, 1800, 1):
        page.fill("#filter", f"TIC {star}")
        page.click("#ranking tbody a")
        page.wait_for_selector(f"#panels >> text='rank {2001 - star}'", state="attached")
        page.keyboard.press("Escape")


def test_decisions_stay_text_and_follow_their_signals_into_a_later_report(browser, tmp_path):
    page, trouble = opened(browser, many(tmp_path, 3))
    page.fill("#vetter", '=Zoë "Z", jr')
    page.keyboard.press("Enter")
    for key in ("v", "n"):
        page.keyboard.press(key)
    page.keyboard.type(f"@{MARKUP}")
    for key in ("Enter", "p", "b", "f", "x"):
        page.keyboard.press(key)
    path = saved_decisions(page, tmp_path / "d.csv")
    assert [(x["star_id"], x["decision"], x["note"], x["vetter"]) for x in csv_rows(path)] == [
        ("3", "planet", f"'@{MARKUP}", '\'=Zoë "Z", jr'),
        ("2", "binary", "", '\'=Zoë "Z", jr'),
    ]
    # In the later report, star 3's first event is another signal.
    (later := tmp_path / "later").mkdir()
    other, _ = opened(browser, many(later, 3, period_days=50))
    other.set_input_files("#load", path)
    other.wait_for_selector("text=1 are of events that are not in this report")
    assert other.inner_text("#count") == "1 of 3 decided"
    assert csv_rows(saved_decisions(other, tmp_path / "again.csv")) == csv_rows(path)
    assert page.title() == "exobeam report" and not trouble


def test_a_colleagues_decisions_stay_theirs_and_a_slip_can_be_taken_back(browser, tmp_path):
    ana, _ = opened(browser, many(tmp_path, 3))
    bo, trouble = opened(browser, tmp_path / "r.html")
    for page, name, keys in ((ana, "Ana", "vbb"), (bo, "Bo", "vp")):
        page.fill("#vetter", name)
        page.keyboard.press("Enter")
        page.select_option("#decided", "none")
        page.evaluate("document.activeElement.blur()")
        page.keyboard.type(keys)
    files = [saved_decisions(ana, tmp_path / "monday.csv")]
    bo.set_input_files("#load", files[0])
    bo.wait_for_selector("#colleagues >> text=Ana: binary")
    bo.fill("#note", "I doubt this")
    # Ana steps back past the filter, takes a saved decision back, and decides with the mouse only once.
    ana.keyboard.type("kxj")
    ana.get_by_role("button", name="planet (p)").click()
    ana.keyboard.type("k ")
    files += [saved_decisions(ana, tmp_path / "tuesday.csv"), saved_decisions(bo, tmp_path / "bo.csv")]
    result = exobeam.labels(decisions=[files[2], *files[:2]], output=tmp_path / "labels.csv")
    assert [(set(x["decisions"].split("; ")), x["notes"]) for x in csv_rows(result.output)] == [
        ({"Ana: planet"}, ""),
        ({""}, "Bo: I doubt this"),
        ({"Ana: binary", "Bo: planet"}, ""),
    ]
    assert not trouble


def test_a_decision_follows_its_event_to_a_corrected_period(browser, tmp_path):
    page, _ = opened(browser, many(tmp_path, 1, period_days=6.0))
    page.keyboard.type("vb")
    first = saved_decisions(page, tmp_path / "first.csv")
    many(tmp_path, 1, period_days=3.0)
    page.reload()
    assert page.inner_text("#count") == "1 of 1 decided"
    page.keyboard.type("p")
    files = [first, saved_decisions(page, tmp_path / "second.csv")]
    (row,) = csv_rows(exobeam.labels(decisions=files, output=tmp_path / "labels.csv").output)
    assert float(row["period_days"]) == 3.0
    with pytest.raises(InputError, match="did not write it"):
        exobeam.labels(decisions=files, output=tmp_path / "c.csv")


def decisions_of(path, *decisions):
    signal = {"mission": "tess", "period_days": 3.5, "epoch_bjd": 2459000.1, "duration_hours": 2}
    rows = [{"event_id": f"{n}_1", "star_id": n, **signal, "decision": x} for n, x in enumerate(decisions, 1)]
    return write_rows(path, rows)


def test_labels_follow_the_majority_and_list_the_disagreements(tmp_path):
    files = [
        decisions_of(tmp_path / "a.csv", "planet", "planet", "binary", "unsure", "planet"),
        decisions_of(tmp_path / "b.csv", "planet", "binary", "Off target", "unsure", "unsure"),
        decisions_of(tmp_path / "c.csv", "false_alarm", "unsure", "planet", "unsure"),
    ]
    result = exobeam.labels(decisions=files, output=tmp_path / "labels.csv")
    assert [x["label"] for x in csv_rows(result.output)] == ["PC", "", "EB", "", "PC"]
    assert [x["event_id"] for x in csv_rows(result.disagreements_file)] == ["1_1", "2_1", "3_1"]
    with pytest.raises(InputError, match=r"row 2 .*'maybe' is not one of"):
        exobeam.labels(decisions=decisions_of(files[0], "planet", "maybe"), output=tmp_path / "labels.csv")


@pytest.mark.parametrize("is_batch_job", [False, True])
def test_events_keep_their_ids_when_sectors_are_added(real, tmp_path, is_batch_job):
    (data := tmp_path / "data").mkdir()
    config = configured("vetting.score=false", "report.sheets=0", f"paths.data_dir={data}")

    def planets_after(*sectors):
        for sector in sectors:
            shutil.copy(next(real.glob(f"tglc_survey/*5271055243163629056-s{sector:04d}*")), data)
        (exobeam.run if is_batch_job else exobeam.find)(config=config, output_dir=tmp_path / "out")
        rows = csv_rows(tmp_path / "out" / ("vet" * is_batch_job) / "candidates.csv")
        return {round(float(x["period_days"]), 1): x for x in rows}

    # Planet b is found last, and the search ranks it above signals that the first run had numbered.
    before, after = planets_after(2), planets_after(28, 29)
    assert all(
        after[x]["event_id"] == before[x]["event_id"] and after[x]["change"] != "new" for x in (3.7, 7.5)
    )
    assert (after[2.3]["change"], after[2.3]["segments"]) == ("new", "2 28 29")
    assert int(after[2.3]["planet_number"]) > len(before) > 2
