import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from emitting import PROGRAMS, invgen, written

MARKUP = '</code></script><img src="picture.png"> {{ 7 * 6 }}'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def having(self, name):
        return [found for _, found in self.tags if name in (found.get("class") or "").split()]


def page(*arguments):
    return invgen("infer", *arguments, "--format", "html", "-j1").stdout


def test_each_cell_has_the_colour_of_its_predicate():
    shown = Page(page(PROGRAMS / "list_of_lists.c"))
    boxes = [box["class"].split()[2:] for box in shown.having("box")]
    assert boxes and all(box and box[0].startswith("part") for box in boxes)
    assert ["part0"] in boxes and ["part1"] in boxes and shown.having("nested")
    assert "ls(x, y, P) :=" in shown.text and "while (rows != NULL) {" in shown.text


def test_source_stays_text_and_nothing_is_fetched(tmp_path):
    source = (PROGRAMS / "dispose_bug.c").read_text().replace("\n", f" // {MARKUP}\n")
    shown = Page(page(written(tmp_path, source, "<b>.c"), tmp_path / "<i>.c"))
    assert MARKUP in shown.text and "<b>.c" in shown.text and "<i>.c" in shown.text
    assert [tag for tag, _ in shown.tags if tag in ("img", "link", "script", "i")] == ["script"]
    assert all(found.get("href", "#")[0] == "#" and "src" not in found for _, found in shown.tags)


def test_a_cached_result_gives_the_same_page(tmp_path):
    arguments = PROGRAMS / "concat.c", PROGRAMS / "concat_bug.c", "--cache", tmp_path
    assert page(*arguments) == page(*arguments) and list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_steps_through_the_run(tmp_path):
    text = page(PROGRAMS / "reverse_bug.c")
    count = len(Page(text).having("step"))
    assert count > 5 and Page(text).having("lost")
    click = "<script>for (const n of [0, 0, 0, 1]) document.querySelectorAll('button')[n].click()</script>"
    path = written(tmp_path, text.replace("</body>", click + "</body>"), "report.html")
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert re.findall(r'<div class="step">\s*<p>Step (\d+)', dom) == [str(count - 2)]
