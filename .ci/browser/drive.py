"""Uses the web page and the reports as a person would, on the demo's pages."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

MARKUP = "<img src=x onerror=\"document.title='run'\"> &amp; #1?.png"
Shoot = Callable[[str], None]


def ductus(folder: Path, *arguments: str) -> str:
    command = [sys.argv[1], *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def prepare(folder: Path) -> None:
    """Makes `letters`, with one page held back, one named in HTML and one that is no image."""
    ductus(folder, "demo", "--out", "demo")
    scans = folder / "demo/scans"
    (scans / "w002_1.png").rename(folder / "letter.png")
    (scans / "w009_1.png").rename(scans / f"w009_{MARKUP}")
    (scans / f"torn {MARKUP}").write_bytes(b"not an image")
    (folder / "demo/archive").rename(folder / "letters")
    ductus(folder, "run", "demo/scans", "--out", "letters")


def browse(page: Page, shoot: Shoot) -> None:
    expect(page.locator(".card").first).to_contain_text("w001_1.png")
    shoot("pages")
    page.keyboard.press("/")
    page.keyboard.type("onerror")
    expect(page.locator(".card")).to_have_text([f"w009_{MARKUP}"])
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"w009_{MARKUP}")
    expect(page.locator(".card").first).to_contain_text("w009_")

    page.keyboard.press("2")
    expect(page.locator(".hand").first.locator(".card").nth(1)).to_be_visible()
    shoot("hands")
    page.keyboard.press("3")
    expect(page.locator("td").first).to_have_text(f"torn {MARKUP}")
    shoot("skipped")
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_be_visible()
    shoot("keys")
    page.keyboard.press("Escape")


def search(page: Page, folder: Path, shoot: Shoot) -> None:
    def expect_what_the_command_finds(query: str) -> None:
        matches = json.loads(ductus(folder, "search", "letters", query, "--top=24", "--json"))
        shown = [match["id"] for match in matches[0]["matches"]]
        assert shown[0].startswith("w002_"), shown
        expect(page.locator(".card .name")).to_have_text(shown)

    def region() -> str:
        return page.evaluate("new URLSearchParams(location.hash).get('region')")

    page.set_input_files("#file", folder / "demo/scans" / f"torn {MARKUP}")
    expect(page.get_by_role("alert")).to_contain_text("cannot read")
    shoot("unreadable")
    page.set_input_files("#file", folder / "letter.png")
    expect_what_the_command_finds("letter.png")

    page.keyboard.press("b")
    page.keyboard.press("Shift+ArrowDown")
    page.keyboard.press("Enter")
    expect_what_the_command_finds("letter.png@10%,10%,80%,42%")
    by_keyboard = region()

    box = page.locator(".sheet").bounding_box()
    assert box
    page.mouse.move(box["x"] + 0.03 * box["width"], box["y"] + 0.04 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.97 * box["width"], box["y"] + 0.66 * box["height"], steps=3)
    page.mouse.up()
    assert region() != by_keyboard
    expect_what_the_command_finds(f"letter.png@{region()}")
    shoot("search")


def compare(page: Page, shoot: Shoot) -> None:
    def widths() -> list[float]:
        return page.locator(".window img").evaluate_all("all => all.map((each) => each.width)")

    page.locator(".card").first.click()
    expect(page.locator("h1")).to_have_text("Match 1 of 24")
    for sheet in page.locator(".window > div").all():
        expect(sheet).to_have_attribute("style", re.compile("width"))
    fitted = widths()
    page.keyboard.press("+")
    page.keyboard.press("+")
    assert all(1.9 < now / before < 2 for now, before in zip(widths(), fitted, strict=True))
    shoot("compare")
    page.keyboard.press("n")
    expect(page.locator("h1")).to_have_text("Match 2 of 24")
    page.keyboard.press("Escape")
    expect(page.locator(".card").first).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".card").nth(1)).to_be_focused()


def reports(page: Page, folder: Path, shoot: Shoot) -> None:
    ductus(folder, "calibrate", "letters", "--labels", "prefix")
    ductus(folder, "evaluate", "letters", "--labels", "prefix", "--report", "evaluation.html")
    known = ["--known", f"w009_{MARKUP}", "w009_2.png"]
    ductus(folder, "verify", "letters", "--questioned", "letter.png", *known, "--report=case.html")
    for name, plots, text in [("evaluation", 3, "mAP"), ("case", 2, f"Known: w009_{MARKUP}")]:
        page.goto((folder / f"{name}.html").as_uri())
        expect(page.locator("svg")).to_have_count(plots)
        expect(page.locator("body")).to_contain_text(text)
        shoot(name)


def drive(page: Page, link: str, folder: Path) -> None:
    faults: list[str] = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    # Markup that was taken as HTML would ask for its image "x".
    ours = re.compile(rf"data:|file:.*\.html|{re.escape(link)}(?!x$)")
    page.on(
        "request", lambda request: None if ours.match(request.url) else faults.append(request.url)
    )

    def shoot(name: str) -> None:
        if len(sys.argv) > 2:
            page.wait_for_timeout(1000)
            page.screenshot(path=Path(sys.argv[2]) / f"{name}.png", full_page=True)

    page.goto(link)
    browse(page, shoot)
    search(page, folder, shoot)
    compare(page, shoot)
    expect(page).to_have_title("letters · ductus")
    reports(page, folder, shoot)
    assert not faults, faults


def main() -> None:
    expect.set_options(timeout=30_000)
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        prepare(folder)
        command = [sys.argv[1], "serve", "letters"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1400, "height": 800})
                drive(page, server.stdout.readline().strip(), folder)
            finally:
                server.terminate()
    print("The page and the reports work.")


if __name__ == "__main__":
    main()
