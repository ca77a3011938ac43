"""Opens a report in headless Chromium, and asks the browser what it made of it."""

import html
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

MARKUP = ["<script>alert(1)</script>", '"><img src=x>', "</td></svg><b>&amp;", "WWWWWWWW MMMMMMMM", "né 日本"]
TITLE = "Q3 </title><i>&lt;"

# Runs in the page. A slanted label's box says little, so only upright ones are checked for overlap.
SURVEY = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
const clashes = [], clipped = [];
for (const svg of all("svg")) {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map(node => ({node, box: node.getBoundingClientRect()}));
  const upright = labels.filter(({node}) => !node.hasAttribute("transform"));
  for (const {node, box} of labels)
    if (box.left < frame.left || box.right > frame.right || box.top < frame.top)
      clipped.push(node.textContent);
  upright.forEach((a, i) => upright.slice(i + 1).forEach(b => {
    if (meet(a.box, b.box)) clashes.push([a.node.textContent, b.node.textContent]);
  }));
}
const texts = selector => all(selector).map(node => node.textContent);
const found = {
  clashes, clipped, title: document.title, heading: texts("h1"), commands: texts("code"), cells: texts("td"),
  labels: texts("svg text"), notes: texts(".note"), heights: all("svg").map(svg => svg.clientHeight),
  tags: [...new Set(all("body *").map(node => node.localName))], scripts: all("script").length,
  links: all("[src], [href]").length, overflows: document.body.scrollWidth > document.body.clientWidth,
};
document.body.innerHTML = "<pre></pre>";
document.querySelector("pre").textContent = JSON.stringify(found);
</script>"""


def survey(page):
    """The page's ban on scripts is taken out, so that the escaping alone must keep text as text."""
    text, policies = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", Path(page).read_text())
    assert policies == 1
    Path("surveyed.html").write_text(text.replace("</body>", SURVEY + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += [f"--user-data-dir={Path('profile').resolve()}", "--window-size=1000,800", "--dump-dom"]
    done = subprocess.run(
        ["chromium", *flags, Path("surveyed.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    found = re.search(r"<pre>(\{.*)</pre>", done.stdout, re.S)
    assert found, done.stderr
    return json.loads(html.unescape(found[1]))


def test_a_browser_shows_the_whole_session_with_text_as_text(kloupe):
    random = np.random.default_rng(0)
    table = {
        "kind": random.choice(MARKUP, 400),
        "<u>spend": random.normal(size=400),
        "age": random.normal(size=400),
    }
    pd.DataFrame(table).to_csv("t.csv", index=False)
    commands = [
        "t = load t.csv",
        "count t.kind",
        "transitions t.kind",
        "s = sweep t k=2..4",
        "r = kmeans t k=24",
    ]
    commands += ["plot t by=r.labels", "plot t by=kind", "silhouette t s.labels", "histogram t.age"]
    kloupe("; ".join([*commands, f"report out=r.html title='{TITLE}'"]))
    page = survey("r.html")

    assert [page["title"]] == page["heading"] == [TITLE]
    assert page["commands"] == commands
    assert set(MARKUP) <= set(page["cells"]) and set(MARKUP) <= set(page["labels"])
    assert "<u>spend" in page["labels"] and "other" in page["labels"]
    assert "text columns are left out: kind" in page["notes"]
    assert page["scripts"] == 1 and page["links"] == 0 and not {"img", "b", "i", "u"} & set(page["tags"])
    assert len(page["heights"]) == len(commands) - 1 and min(page["heights"]) > 100
    assert page["clashes"] == [] and page["clipped"] == [] and not page["overflows"]
