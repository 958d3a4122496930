"""report.html in a real browser, with hostile text in the documents."""

import ast
import html
import json
import os
import re
import shutil
import subprocess

import pytest

from support.designs import copy_set, edit, pypto

HOSTILE = (
    '</td><script>document.title="run"</script><img src=x> """ \\ */ {{ 7*7 }} | 中文\nimport os'
)

# The report's own policy forbids scripts, so a page around it does the measuring.
PROBE = """<iframe src="report.html" width="1400" height="900"></iframe><pre id="result"></pre>
<script>
onload = () => {
  const page = frames[0].document, all = (query) => [...page.querySelectorAll(query)];
  const texts = (query) => all(query).map((node) => node.textContent);
  const box = (query) => page.querySelector(query).getBoundingClientRect();
  const link = page.querySelector("#operator .kernel a");
  result.textContent = JSON.stringify({
    title: page.title,
    injected: all("script, img, link, iframe").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    rows: all("#phases tr").slice(1).map((row) => [...row.cells].map((cell) => cell.textContent)),
    boxes: texts("#graph g > title"),
    graphWidth: box("#graph").width,
    estimate: texts("#estimate")[0],
    pictures: all("#pictures svg").map((svg) => [svg.firstChild.textContent, svg.clientHeight]),
    meters: all("#operator meter").map((meter) => meter.value / meter.max),
    python: texts("#operator .python > span"),
    kernel: texts("#operator .kernel > span"),
    isBeside: box("#operator .python").right <= box("#operator .kernel").left,
    overflows: page.documentElement.scrollWidth > 1400,
    cited: [link.textContent, page.querySelector(link.hash).textContent],
  });
};
</script>"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp("hostile")
    design = copy_set("row_peak", root)
    edit(design / "module_interfaces.yaml", "Shift every element.", json.dumps(HOSTILE))
    edit(design / "module_interfaces.yaml", "name: reduce", f"name: {json.dumps(HOSTILE)}")
    edit(design / "SPEC.md", "The largest", "Raw <script>alert(1)</script> in the largest")
    pypto("build", design, "--out", root / "out")
    return root / "out"


def test_text_stays_text_in_code_and_readme(out):
    for path in out.rglob("*.py"):
        imports = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.Import)]
        assert "os" not in [alias.name for node in imports for alias in node.names]
    readme = (out / "README.md").read_text(encoding="utf-8")
    assert "\\<script\\>" in readme and not re.search(r"(?<!\\)<(script|img)", readme)


def test_report_in_a_browser(out, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    (out / "probe.html").write_text(PROBE)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    options += ["--disable-background-networking", f"--user-data-dir={tmp_path}", "--dump-dom"]
    dom = subprocess.run(
        [browser or "chromium", *options, (out / "probe.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=True,
    ).stdout
    page = json.loads(html.unescape(re.search(r'id="result">(.*?)</pre>', dom, re.DOTALL)[1]))
    assert (page["title"], page["injected"], page["fetched"]) == ("row_peak: verified", 0, 0)
    assert [row[1] for row in page["rows"]] == ["pass"] * 3
    assert page["rows"][0][-1] == HOSTILE
    assert {"x: input", "M1 move: moved"} < set(page["boxes"]) and page["graphWidth"] > 400
    assert re.match(r"An estimated [\d.]+ µs for .*R=4, C=100", page["estimate"])
    assert [title.split()[1] for title, height in page["pictures"] if height > 50] == [
        "timeline",
        "roofline",
    ]
    assert page["meters"] and all(0 < share <= 1 for share in page["meters"])
    for key, file in [("python", "row_peak_impl.py"), ("kernel", "ascendc/row_peak.cpp")]:
        assert page[key] == (out / file).read_text(encoding="utf-8").rstrip().split("\n")
    assert page["isBeside"] and not page["overflows"]
    comment, python_line = page["cited"]
    assert python_line.split("#")[0].strip()[:30] in comment
