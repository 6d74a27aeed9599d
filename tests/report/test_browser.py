import pytest
from playwright.sync_api import expect

from agent_eval.report.files import write_reports
from agent_eval.report.page import render_page
from tests.support.example_run import write_example

MARKUP = """</pre><img src=x onerror=alert(1)>"'><script>alert(2)</script>{{ 1 }}"""


def visit(page, report):
    page.goto((report.run.folder / "report.html").as_uri())


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")


def test_two_clicks_lead_from_the_verdict_to_a_failing_diff(page, example):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, example)
    expect(page.locator("h2").first).to_have_text("guide helps.")
    expect(page.locator(".diff").first).to_be_hidden()
    page.click(".verdicts a")
    expect(page.locator(".failure:target")).to_contain_text("ValueError: 'http'")
    page.locator(".failure:target .chip").last.click()
    expect(page.locator(".trial:target .add", has_text="raise ValueError")).to_be_in_viewport()
    assert len(requests) == 1


def test_the_keyboard_alone_reaches_the_cited_step(page, example):
    visit(page, example)
    page.locator(".verdicts a").press("Enter")
    expect(page.locator(".failure:target")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".trial:target > summary")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    cited = page.locator(".trial:target .cited")
    expect(cited).to_be_visible()
    expect(cited).to_contain_text("evidence for test_raises_settings_error (failed)")
    expect(cited.locator("mark")).to_have_text("raises ValueError")


def test_a_cell_opens_both_arms_side_by_side(page, example):
    visit(page, example)
    page.locator(".grid a").first.click()
    control, treatment = page.locator(".panel[open] .trial[open]").all()
    expect(control).to_contain_text("raise ValueError")
    expect(treatment).to_contain_text("raise SettingsError")
    assert control.bounding_box()["y"] == treatment.bounding_box()["y"]
    assert (example.run.folder / control.get_by_text("Open diff.patch").get_attribute("href")).is_file()


@pytest.mark.parametrize("trials", [1, 3])
def test_every_link_within_the_page_has_a_target(page, tmp_path, trials):
    visit(page, write_reports(write_example(tmp_path, trials=trials)))
    found = page.eval_on_selector_all("a[href^='#']", "links => links.map(a => !!document.querySelector(a.hash))")
    assert len(found) > 25 and all(found)


def test_a_long_suite_can_be_filtered_and_gives_every_reason(page, tmp_path):
    report = write_reports(write_example(tmp_path, 300, ["control"], trials=1, suite=True))
    last = [name for name, standing in report.standings.items() if standing == "failed"][-1]
    visit(page, report)
    expect(page.locator(".panel .badge").first).to_have_text("failed")
    page.get_by_label("Filter scenarios").fill(last)
    page.click(".panel:visible > summary")
    expect(page.locator(".panel:visible .message")).to_have_text("ValueError: 'http'")
    expect(page.locator(".panel:visible").get_by_role("link", name="Open its evidence")).to_be_visible()


def test_markup_shows_as_text_everywhere(page, saying):
    visit(page, saying(MARKUP))
    unfold(page)
    text = page.inner_text("main")
    places = "experiment hypothesis scenario arm agent prompt tag metadata label parity finding capability message"
    for place in [*places.split(), "key", "cell", "path", "diff", "output", "reply"]:
        assert f"{MARKUP} {place}" in text
    assert f"{MARKUP.replace('/', '')} file" in text
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


@pytest.mark.parametrize(("scheme", "ground"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(16, 20, 25)")])
def test_a_phone_needs_no_sideways_scrolling(page, saying, scheme, ground):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme=scheme)
    visit(page, saying("long_name_" * 8))
    unfold(page)
    expect(page.locator("body")).to_have_css("background-color", ground)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_another_site_can_give_its_own_frame_and_links(example, tmp_path):
    (tmp_path / "site.html").write_text("{% extends 'base.html' %}{% block brand %}{{ site }}{% endblock %}")
    html = render_page(
        example, lambda trial, name: f"/files/{trial.trial}/{name}", [tmp_path], layout="site.html", site="Studio"
    )
    assert "Studio" in html and 'href="/files/1/diff.patch"' in html and "guide helps." in html
