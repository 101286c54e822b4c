"""The report in a real browser, from disk and from the server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from programs import PROJECT, Swemill

MARKUP = "<img src=x onerror=window.broken=1></script>"
SOURCE = f"""
def banner(width):
    text = "{MARKUP}"
    return text + "=" * (width + 1)
"""
TESTS = f"""
import pytest
from tally import banner

@pytest.mark.parametrize("start", ["{MARKUP}"])
def test_banner(start):
    assert banner(1) == start + "==", start
    assert banner(17).count("=") == 21
"""


@pytest.fixture
def page():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, faults = browser.new_page(viewport={"width": 1400, "height": 1000}), []
        page.on("pageerror", lambda it: faults.append(it))
        page.on("console", lambda it: faults.append(it.text))
        yield page
        assert not faults


@pytest.mark.parametrize("place", ["disk", "server"])
def test_report_is_filtered_and_leads_to_a_task(swemill, page, tmp_path, place):
    rows, listed = swemill.rows(), page.locator("tbody tr")
    row, origin = rows[0], rows[0]["meta"]["origin"]
    swemill("report", "--out", tmp_path / "site")
    with swemill.serving() as server:
        page.goto((tmp_path / "site/index.html").as_uri() if place == "disk" else server.url)
        expect(listed).to_have_count(len(rows))
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=tmp_path / f"{scheme}.png")
        levels = [
            it["difficulty"]["level"] if it["difficulty"]["attempts"] else "not measured"
            for it in rows
        ]
        level = levels[0]
        page.get_by_label("Difficulty").select_option(level)
        expect(listed).to_have_count(levels.count(level))
        page.get_by_label("Search").fill(f"{origin['entity'].upper()} {row['instance_id'][-8:]}")
        expect(listed).to_have_count(1)
        listed.get_by_role("link").click()
        task = page.locator("#task")
        expect(task.locator(".diff .file").first).to_have_text(origin["path"])
        expect(task).to_contain_text(row["FAIL_TO_PASS"][0])
        task.get_by_text("Those that must still pass").click()
        expect(task).to_contain_text(row["PASS_TO_PASS"][0])
        task.locator("summary", has_text="scripted").first.click()
        expect(task.locator(".turn .call").first).to_have_text("ls")
        page.go_back()
        expect(listed).to_have_count(1)


@pytest.mark.parametrize("place", ["disk", "server"])
def test_tasks_are_reviewed_by_key_in_a_narrow_window(swemill, page, tmp_path, place):
    ids = [it["instance_id"] for it in swemill.rows()]
    swemill("report", "--out", tmp_path / "site")
    page.set_viewport_size({"width": 380, "height": 700})
    task, is_narrow = page.locator("#task"), "document.documentElement.scrollWidth <= innerWidth"
    with swemill.serving() as server:
        page.goto((tmp_path / "site/index.html").as_uri() if place == "disk" else server.url)
        page.get_by_label("Review").select_option("open")
        page.locator(".tile").first.click()
        page.get_by_title("Remove the filter on place").click()
        assert page.evaluate(is_narrow)
        page.screenshot(path=tmp_path / "list.png", full_page=True)
        page.locator("tbody a").first.click()
        expect(task).to_contain_text("near miss")
        page.keyboard.press("d")
        page.keyboard.type("no good\n")
        expect(task).to_contain_text("dropped: no good")
        page.keyboard.press("n")
        expect(task).to_contain_text(ids[1])
        page.keyboard.press("k")
        expect(task).to_contain_text("kept ×")
        page.reload()
        expect(task).to_contain_text(f"1 of {len(ids) - 1}")
        assert page.evaluate(is_narrow)
        page.screenshot(path=tmp_path / "task.png", full_page=True)
        page.keyboard.press("n")
        expect(task).to_contain_text(ids[2])
        page.keyboard.press("u")
        expect(page.locator("tbody a").first).to_be_focused()
        if place == "disk":
            with page.expect_download() as download:
                page.get_by_text("Save 2 marks").click()
            swemill("task", "apply", download.value.path())
    listed = swemill("list", "--all")
    assert listed[0]["dropped"] == "no good" and "kept" in listed[1]["labels"]


def test_task_whose_data_are_damaged_can_be_tried_again(swemill, page, tmp_path):
    name = swemill.rows()[0]["instance_id"]
    swemill("report", "--out", tmp_path / "site")
    data = tmp_path / f"site/data/tasks/{name}.js"
    whole = data.read_text()
    data.write_text("")
    page.goto(f"{(tmp_path / 'site/index.html').as_uri()}#task={name[-8:]}")
    expect(page.get_by_role("alert")).to_contain_text("cannot be loaded")
    data.write_text(whole)
    page.get_by_text("Try again").click()
    expect(page.locator("#task")).to_contain_text("The fix")


def test_markup_in_a_statement_a_test_id_and_a_diff_stays_text(page, tmp_path):
    repo = shutil.copytree(PROJECT / "tests/fixtures/pytest_project", tmp_path / "repo")
    with open(repo / "src/tally/__init__.py", "a") as source:
        source.write(SOURCE)
    (repo / "tests/test_banner.py").write_text(TESTS)
    swemill = Swemill(tmp_path / "workspace")
    swemill("run", repo, "--family=mutate")
    row = next(it for it in swemill.rows() if MARKUP in it["problem_statement"])
    [report] = swemill("report")
    page.goto(f"file://{report['path']}#task={row['instance_id']}")
    for part in (".prose", ".tests", ".diff"):
        expect(page.locator(part).first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0 and page.evaluate("window.broken") is None
