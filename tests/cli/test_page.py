"""The HTML page, as a real browser lays it out."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest
from made_up import (
    LONG_NAME,
    allocation,
    header,
    kept_out,
    long_step,
    mismatch,
    paths,
    program_graph,
    stack,
    stale,
    stale_tensor,
    stats,
    summary,
    training,
    write,
)
from support import SAMPLES, execute

# The page has no script, so one beside it opens every fold and takes the measurements.
HARNESS = """
<iframe src="page.html" style="width:WIDTHpx;height:900px;border:0"></iframe><pre></pre>
<script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  all("details").forEach(fold => fold.open = true);
  const width = element => element.getBoundingClientRect().width;
  document.querySelector("pre").textContent = JSON.stringify({
    text: page.body.innerText,
    tags: [...new Set(all("*").map(element => element.localName))],
    attributes: [...new Set(all("*").flatMap(element => element.getAttributeNames()))],
    brokenLinks: all("a").filter(link => !page.querySelector(link.getAttribute("href"))).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    lanes: all(".lane").map(width),
    pieces: all(".piece").map(piece => [width(piece), piece.title]),
    markers: all(".marker").map(marker => marker.title),
    indents: all(".node").map(node => node.getBoundingClientRect().left),
  });
};
</script>"""


@pytest.fixture
def view(report):
    browser = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if browser is None:
        pytest.skip("needs chromium")

    def look(*files, width=1200):
        report(*files, "--html", "page.html")
        Path("harness.html").write_text(HARNESS.replace("WIDTH", str(width)))
        dom = execute(
            browser,
            "--headless",
            "--no-sandbox",
            "--disable-background-networking",
            "--allow-file-access-from-files",
            f"--user-data-dir={Path('profile').resolve()}",
            "--dump-dom",
            Path("harness.html").resolve().as_uri(),
        ).stdout
        page = json.loads(html.unescape(re.search("<pre>(.+?)</pre>", dom)[1]))
        assert page["overflow"] <= 0
        assert page["brokenLinks"] == 0
        assert not {"script", "img", "link", "iframe", "svg"} & set(page["tags"])
        assert not [name for name in page["attributes"] if name.startswith(("on", "src"))]
        return page

    return look


@pytest.mark.parametrize("width", [1200, 420])
def test_a_long_step_is_drawn_whole_and_to_scale(view, width):
    page = view(write("dump", *training()), width=width)
    drawn = sum(size for size, _ in page["pieces"])
    direct = sum(size for size, title in page["pieces"] if title.startswith("direct: short"))
    assert drawn == pytest.approx(sum(page["lanes"]), rel=0.01)
    assert direct / drawn == pytest.approx(40 / 1400, rel=0.1)
    assert min(size for size, _ in page["pieces"]) >= 2
    assert len(page["markers"]) == 20
    assert page["markers"].count("cuCtxSynchronize") == 4


def test_findings_paths_and_obstacles_are_all_there(view):
    page = view(write("dump", *training()))
    for expected in (
        "0x7f3a40000100\t0x7f3a40000104",
        "256 bytes\t4 bytes",
        "allocated in step 2",
        "freed in step 7",
        "reload_weights+0x1c",
        "4 waits for the GPU inside the step",
        LONG_NAME,
    ):
        assert expected in page["text"]
    root, busy, rare = page["indents"]
    assert root < busy == rare


def test_a_dump_from_the_simulated_driver(view):
    page = view(SAMPLES / "dump-1.jsonl")
    assert any(title.startswith("graph") for _, title in page["pieces"])
    assert page["markers"]
    assert page["indents"]


@pytest.mark.parametrize("width", [1200, 420])
def test_layoutlm_training_on_a_real_gpu(view, width):
    page = view(SAMPLES / "dump-1-layoutlm.jsonl", width=width)
    assert "1,355 launches: all went in 17 graphs" in page["text"]
    assert "2,220 of 12,122 pointer arguments" in page["text"]
    assert sum(size for size, _ in page["pieces"]) == pytest.approx(sum(page["lanes"]), rel=0.01)
    assert len(page["indents"]) == 1


def test_several_ranks(view):
    page = view(*(write(f"rank{rank}", *training(rank=str(rank))) for rank in (0, 1)))
    assert len(page["markers"]) == 40
    assert "seen in rank 0, rank 1" in page["text"]


@pytest.mark.parametrize("width", [1200, 420])
def test_kernels_kept_out_have_a_table(view, width):
    rows = [kept_out(), kept_out(LONG_NAME, "unsupported", 7)]
    files = [write(rank, stats(rank=rank, kept_out=rows)) for rank in "01"]
    text = view(*files, width=width)["text"]
    assert "1 kernel kept out of graphs (unsupported)" in text
    assert "scan\t200, in rank 0, rank 1\texcluded: " in text
    assert LONG_NAME in text


def test_stats_alone(view):
    assert "95.0%" in view(write("stats", stats()))["text"]


def test_a_very_deep_tree_and_a_cycle(view):
    chain = [(None, 1, 9), *((index, 1, 9) for index in range(1500)), (1502, 1, 1), (1501, 1, 1)]
    assert len(view(write("dump", header(), paths(chain, "k")))["indents"]) == 1501


def test_hostile_text_stays_text(view):
    evil = "\"'></title></style><script>document.body.remove()</script><img src=x onerror=1>"
    memory = allocation(kind=evil, allocated={"thread": evil, "backtrace": [evil]})
    page = view(
        write(
            "<img src=x>",
            header(program=evil, host=evil, rank=evil, knobs={evil: evil}),
            mismatch(kernel=evil, cause=evil, action=evil, old_allocation=memory),
            stale(1, graph=evil),
            long_step(call=evil),
            paths(kernel=evil),
            summary(
                direct={evil: 500},
                flushes={evil: 1},
                pass_through=evil,
                kept_out=[kept_out(evil, evil)],
            ),
        )
    )
    assert page["text"].count(evil) > 10
    assert evil in page["markers"]


@pytest.mark.parametrize("width", [1200, 420])
def test_source_text_stays_text(view, width):
    evil = 'x = "</code><script>document.body.remove()</script><img src=x onerror=1>"'
    source = Path('"><img src=x>.py').resolve()
    source.write_text(f"{evil}\n" * 5)
    todo = {"event": "step_obstacles", "obstacles": [{"kind": "upload", **stack(source, 1)}]}
    graph = program_graph(instantiated=stack(source, 2))
    page = view(
        write("dump", header(), stale_tensor(source), long_step(), todo, graph), width=width
    )
    assert page["text"].count(evil) == 6
    assert f"{source.name}:2 in serve\t70\t12\t40\t38" in page["text"]
