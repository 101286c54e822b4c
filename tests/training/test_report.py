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
        level = row["difficulty"]["level"]
        page.get_by_label("Difficulty").select_option(level)
        expect(listed).to_have_count(sum(it["difficulty"]["level"] == level for it in rows))
        page.get_by_label("Search").fill(f"{origin['entity'].upper()} {row['instance_id'][-8:]}")
        expect(listed).to_have_count(1)
        listed.get_by_role("link").click()
        task = page.locator("#task")
        expect(task.locator(".diff .file").first).to_have_text(origin["path"])
        expect(task).to_contain_text(row["FAIL_TO_PASS"][0])
        task.get_by_text("Those that must still pass").click()
        expect(task).to_contain_text(row["PASS_TO_PASS"][0])
        task.locator("summary", has_text="scripted").first.click()
        expect(task.locator(".call").first).to_have_text("ls")
        page.go_back()
        expect(listed).to_have_count(1)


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
