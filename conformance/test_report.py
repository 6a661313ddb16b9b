"""Tests the HTML report in Chromium, at phone and desktop viewport widths."""

import pytest
from chromium import launch_chromium

import evobot


@pytest.mark.parametrize("name", ["navigate", "aggregate", "light", "tidy", "dino-chrome"])
def test_report_plays_and_seeks_without_errors_or_network_requests(name, tmp_path):
    path = evobot.report(name, tmp_path / "report.html")
    print(f"{path.stat().st_size / 1e6:.2f} MB")
    assert path.stat().st_size < 3e6
    with launch_chromium() as chromium:
        for width in (375, 1280):
            page = chromium.new_page(viewport={"width": width, "height": 800})
            unexpected_events = []
            page.on("console", unexpected_events.append)
            page.on("pageerror", unexpected_events.append)
            page.on(
                "request",
                lambda request, events=unexpected_events: request.url[:4] == "http" and events.append(request),
            )
            page.goto(path.as_uri())
            page.wait_for_selector("[aria-pressed=true]")
            frames = [page.evaluate("scene.toDataURL()")]
            page.click("#play")
            page.wait_for_timeout(700)
            frames.append(page.evaluate("scene.toDataURL()"))
            page.locator("#scrub").fill(page.get_attribute("#scrub", "max"))
            frames.append(page.evaluate("scene.toDataURL()"))
            page.locator("#episodes button").last.click()
            page.wait_for_timeout(300)
            assert len({*frames, page.evaluate("scene.toDataURL()")}) == 4
            assert unexpected_events == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
