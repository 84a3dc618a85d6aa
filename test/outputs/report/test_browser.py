"""The report in a real browser."""

import os
import shutil
import socket
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from drivecap_ros.outputs.report.page import write_report
from drivecap_ros.outputs.spans import Span
from drivecap_ros.sources.recording import open_recording
from drivecap_ros.story.teller import Sentence

STORY = Sentence(0, 3, "The car sets off.", 1), Sentence(3, 10, "It stops at a light.", 1)
QUIET = "--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"
GREY = """(source) => {
  const context = new OffscreenCanvas(16, 16).getContext("2d");
  context.drawImage(source, 0, 0, 16, 16);
  return context.getImageData(2, 13, 1, 1).data[1];
}"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def tab():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        # As root, Chromium starts only without its sandbox.
        browser = playwright.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=os.geteuid() != 0
        )
        yield browser.new_page(viewport={"width": 1000, "height": 900}, reduced_motion="reduce")
        browser.close()


@pytest.fixture
def visit(tab, drive, spans, tmp_path):
    """Writes a report and opens it. Afterwards, it must have requested nothing and logged nothing."""
    report = tmp_path / "report.html"
    requests, messages = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: messages.append(message.text),
        "pageerror": lambda error: messages.append(error.message),
    }

    def visit(path=drive, spans=spans, story=STORY, whole=False, motion=True):
        with open_recording(path, motion=motion) as recording:
            write_report(report, recording, spans, story, whole)
        tab.goto(report.as_uri())
        expect(tab.locator("video")).to_have_js_property("readyState", 4)
        return tab

    visit.messages = messages
    for name, listener in listeners.items():
        tab.on(name, listener)
    yield visit
    for name, listener in listeners.items():
        tab.remove_listener(name, listener)
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [report.as_uri()]
    assert messages == []


def assert_at(page, t, within=0.01):
    """The video is at `t`, and has decoded the frame of that time."""
    video = page.locator("video")
    expect(video).to_have_js_property("seeking", False)
    assert video.evaluate("video => video.currentTime") == pytest.approx(t, abs=within)
    assert video.evaluate(GREY) == pytest.approx(20 * t, abs=5)


def test_clicks_seek_the_video(visit):
    page = visit()
    page.locator("#events button").nth(2).click()
    assert_at(page, 6.5)
    assert page.inner_text("#now").strip() == "The car is stopped"
    assert page.inner_text("#speed .reading") == "not measured"

    page.click(".lane.slowing rect")
    assert_at(page, 3)
    assert page.inner_text("#now").splitlines() == ["The car slows", "as the light is red"]
    assert page.inner_text("#story [aria-current]") == "It stops at a light."

    plot = page.locator("#speed svg").bounding_box()
    page.mouse.click(plot["x"] + 0.8 * plot["width"], plot["y"] + 10)
    assert_at(page, 8, within=0.03)
    assert page.locator("#playhead").bounding_box()["x"] == pytest.approx(
        plot["x"] + 0.8 * plot["width"], abs=3
    )
    assert page.locator(".reading").all_inner_texts() == ["29 km/h", "35° right"]

    page.click("#evidence a")
    assert_at(page, 5)
    page.click("text=The car sets off.")
    assert_at(page, 0)
    page.click("#next")
    assert_at(page, 3)


def test_keys_seek_and_the_caption_follows_playback(visit):
    page = visit()
    page.locator("#events button").first.focus()
    page.keyboard.press("ArrowDown")
    assert_at(page, 3)
    expect(page.locator("#events button").nth(1)).to_be_focused()
    page.keyboard.press("Tab")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert_at(page, 6)
    assert page.inner_text("#now .narration") == "The car slows"
    page.keyboard.press(" ")
    expect(page.locator("#now")).to_have_text("The car is stopped")
    assert page.inner_text("#events [aria-current] .time") == "0:06.5"


def test_evidence_shows_its_own_frame_and_box_also_on_a_phone(visit, tab):
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    try:
        assert page.locator("#evidence img").evaluate(GREY) == pytest.approx(100, abs=3)
        picture, box = (page.locator(f"#evidence {part}").bounding_box() for part in ("img", "path"))
        centre = [
            (box[start] + box[size] / 2 - picture[start]) / picture[size]
            for start, size in (("x", "width"), ("y", "height"))
        ]
        assert centre == pytest.approx([0.7, 0.4], abs=0.01)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    finally:
        page.set_viewport_size({"width": 1000, "height": 900})


def test_markup_stays_text(visit, drive, spans, tmp_path):
    name = "<img src=x onerror=alert(1)>\"'&amp;{{ 7 * 7 }}<!--.mp4"
    text = "</script></title></style></svg><script>window.ran = 1</script><b>\"'&lt;{{ 7 * 7 }}<!--"
    marked = [span._replace(caption=replace(span.caption, narration=text, reasoning=text)) for span in spans]
    page = visit(shutil.copy(drive, tmp_path / name), marked, [Sentence(0, 10, text, 1)])
    page.click("#next")
    assert_at(page, 3)
    assert page.title() == f"{name} · Drive report"
    assert page.text_content("h1") == name
    for place in "#now", "#events button", "rect title", "#evidence .words":
        assert page.text_content(place).endswith(f"{text} {text}")
    assert page.text_content("#story a") == text
    assert page.locator("b, [onerror]").count() == 0
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 1]


def test_policy_forbids_requests(visit):
    page = visit()
    with socket.create_server(("127.0.0.1", 0)) as server:
        with page.expect_console_message():
            outcome = page.evaluate(
                "url => fetch(url, {signal: AbortSignal.timeout(9000)}).catch(error => error.name)",
                f"http://127.0.0.1:{server.getsockname()[1]}/",
            )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    page.evaluate("0")  # the last messages arrive
    assert outcome == "TypeError"
    assert "default-src 'none'" in visit.messages[0]
    visit.messages.clear()


def test_whole_drive_without_signals_claims_nothing_more(visit, spans):
    page = visit(spans=[Span(0, 10, spans[8].caption)], story=(), whole=True, motion=False)
    assert page.inner_text("#now .reason") == "as the light is red"
    assert page.locator("dt").all_inner_texts() == ["Duration"]
    assert page.locator(".plot, #story, #evidence").count() == 0
    assert "No speed or heading was measured" in page.inner_text("#timeline")


def test_long_drive_zooms_and_says_where_there_is_no_caption(visit, spans):
    page = visit(spans=[*spans, Span(200, 300, spans[0].caption)])
    page.click("text=1 min")
    plot = page.locator("#speed svg").bounding_box()
    page.mouse.click(plot["x"] + 0.5 * plot["width"], plot["y"] + 10)
    assert float(page.get_attribute("#chart", "aria-valuenow")) == pytest.approx(30, abs=0.2)
    assert page.inner_text("#now") == "No caption here"
    page.click("#next")
    assert "3:20" in page.locator("#axis span").all_inner_texts()
    expect(page.locator(".lane.cruising rect").last).to_be_in_viewport()
