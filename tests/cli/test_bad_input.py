"""Files as a kill, an editor or another program leaves them."""

import gzip
import json
import os
import re
from pathlib import Path

import pytest
from made_up import header, kept_out, long_step, mismatch, stale, stats, summary, training, write
from support import ROOT, Command, execute, flat, python

RESAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \t\n\n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing nuls": lambda text: text.encode() + bytes(500),
    "pretty": lambda text: "\n".join(
        json.dumps(json.loads(line), indent=2, sort_keys=True) for line in text.splitlines()
    ).encode(),
    "all at once": lambda text: gzip.compress(text.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
}


@pytest.mark.parametrize("records", [training(), [stats()]], ids=["dump", "stats"])
@pytest.mark.parametrize("form", RESAVED)
def test_a_resaved_file_reads_the_same(report, records, form):
    Path("resaved").write_bytes(RESAVED[form](Path(write("original", *records)).read_text()))
    assert report("resaved").stdout == report("original").stdout


def test_standard_input(report):
    dump = write("dump", *training())
    assert report("-", input=Path(dump).read_text()).stdout == report(dump).stdout


@pytest.mark.parametrize("ending", ["", "\r\n\r\n", "\0\0\0"])
def test_a_dump_cut_off_in_a_line_keeps_what_came_before(report, ending):
    whole = Path(write("dump", header(), mismatch(), stale())).read_text()
    Path("dump").write_text(whole[:-40] + ending)
    text = flat(report("dump").stdout)
    assert "1 pointer lost alignment" in text
    assert "is cut off at line 3" in text


def test_a_gzip_stream_cut_off_keeps_what_came_before(report):
    whole = Path(write("dump", header(), *map(mismatch, range(3000)))).read_bytes()
    packed = gzip.compress(whole)
    Path("dump.gz").write_bytes(packed[: len(packed) // 2])
    text = flat(report("dump.gz").stdout)
    assert re.search(r"1,\d\d\d pointers lost alignment", text)
    assert "is cut off" in text


HEADER = json.dumps(header()) + "\n"
GOOD = json.dumps(mismatch()) + "\n"
REFUSED = {
    "empty": ("\n\n", "bad: the file is empty"),
    "prose": (HEADER + "\nSegmentation fault\n" + GOOD, "bad:3: expected a JSON object"),
    "torn line": (HEADER + GOOD[:60] + "\n" + GOOD, "bad:2: not valid JSON"),
    "bad syntax": (HEADER + GOOD + '{"event": oops}\n', "bad:3: not valid JSON"),
    "no header": (GOOD, "bad:1: neither stats"),
    "other json": ('{"name": "x"}', "bad:1: neither stats"),
    "no event": (HEADER + '{"arg": 1}\n', 'bad:2: "event" is missing'),
    "wrong type": (HEADER + json.dumps(mismatch(arg="x")), 'bad:2: "arg" should be a whole number'),
    "negative": (json.dumps(stats(direct={"short": -1})), 'bad:1: "direct.short" should be'),
    "not a number": (json.dumps(stats(launches=float("nan"))), 'bad:1: "launches" should be'),
    "bad address": (HEADER + json.dumps(mismatch(old="0xZZ")), 'bad:2: "old" should be an address'),
    "bad piece": (
        HEADER + json.dumps(long_step()).replace('"cut"', '"Cut"'),
        'bad:2: "pieces[3].kind" should be one of graph, direct, cut',
    ),
    "kept_out": (json.dumps(stats(kept_out={})), 'bad:1: "kept_out" should be an array'),
    "kept_out row": (json.dumps(stats(kept_out=["k"])), 'bad:1: "kept_out[0]" should be an object'),
    "kept_out kernel": (
        json.dumps(stats(kept_out=[kept_out(None)])),
        'bad:1: "kept_out[0].kernel" is missing',
    ),
    "kept_out reason": (
        json.dumps(stats(kept_out=[kept_out(reason=[])])),
        'bad:1: "kept_out[0].reason" should be text',
    ),
    "kept_out launches": (
        HEADER + json.dumps(summary(kept_out=[kept_out(), kept_out(launches=-1)])),
        'bad:2: "stats.kept_out[1].launches" should be a whole number',
    ),
    "timing": (json.dumps(stats(timing={"time_ns": "1 ms"})), 'bad:1: "timing.time_ns" should be'),
    "impossible": (json.dumps(stats(replayed=10001)), 'bad:1: "replayed" is more than'),
    "cut stats": (json.dumps(stats())[:50], "bad:1: the file ends in the middle"),
    "newer dump": (json.dumps(header(version=2)), "bad:1: format version 2 is newer"),
    "newer stats": (json.dumps(stats(version=2)), "bad:1: format version 2 is newer"),
    "long line": (HEADER + GOOD[:-2] + " " * (1 << 20) + "}", "bad:2: this line is longer than"),
    "deep": (HEADER + '{"a":' + "[" * 400000 + "]" * 400000 + "}", "bad:2: nested too deeply"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_anything_else_is_refused_with_its_file_and_line(report, case):
    contents, message = REFUSED[case]
    Path("bad").write_text(contents)
    done = report("bad", "--html", "page.html", status=2)
    assert done.stderr.startswith(f"cgshim: {message}")
    assert done.stdout == ""
    assert not Path("page.html").exists()


def test_the_empty_stats_of_a_killed_rank_do_not_hide_the_others(report):
    done = report(write("killed"), write("finished", stats()))
    assert "killed: the file is empty" in done.stderr
    assert "of 10,000 launches" in done.stdout


def test_a_stray_or_cut_file_in_a_folder_is_named_and_left_out(report):
    Path("run/folder.json").mkdir(parents=True)
    os.mkfifo("run/pipe.json")
    write("run/good.json", stats())
    write("run/config.json", {"learning_rate": 1})
    Path("run/cut.json").write_text(json.dumps(stats())[:50])
    Path("run/damaged.json.gz").write_bytes(b"\x1f\x8b" + bytes(range(200)))
    done = report("run", "--html", "page.html")
    named = re.findall(r"run/(\w+).*; going on without it", done.stderr)
    assert sorted(named) == ["config", "cut", "damaged", "folder", "pipe"]
    assert "of 10,000 launches" in done.stdout
    assert "good.json" in Path("page.html").read_text()
    assert report("run/cut.json", "run/good.json", status=2).stdout == done.stdout
    os.remove("run/good.json")
    assert "nothing to report" in report("run", status=2).stderr


def test_unreadable_and_unwritable_files_are_named(report):
    assert "absent: No such file" in report("absent", status=2).stderr
    Path("bad.gz").write_bytes(b"\x1f\x8b" + bytes(range(200)))
    assert "bad.gz: damaged gzip data" in report("bad.gz", status=2).stderr
    done = report(write("stats", stats()), "--html", "absent/page.html", status=2)
    assert "absent/page.html: No such file" in done.stderr


def test_hostile_text_cannot_drive_the_terminal(report):
    evil = "\x1b]0;title\x07\x9b2J\r\nerror\u202e\ud800"
    records = [
        header(program=evil, host=evil, rank=evil, knobs={"CGSHIM_MODE": evil}),
        mismatch(kernel=evil, action=evil),
        stale(1, graph=evil),
        long_step(call=evil),
        summary(direct={evil: 500}, pass_through=evil, kept_out=[kept_out(evil, evil)]),
    ]
    shown = report(write("dump", *records), write("other", stats()), "--all").stdout
    Path("bad\x1b[2J").write_text("\x1b[2J")
    shown += report("bad\x1b[2J", status=2).stderr
    assert r"\x1b]0;title\x07\x9b2J\r\nerror\u202e\ud800" in shown
    assert shown.replace("\n", "").isprintable()


def peak_kib(rounds):
    with open("big", "w") as file:
        file.write(HEADER)
        for index in range(rounds):
            findings = [mismatch(10 * index + n, kernel=f"k{index}_{n}" * 40) for n in range(10)]
            file.writelines(json.dumps(record) + "\n" for record in (*findings, long_step(index)))
    command = Command(ROOT)
    words = [*command.words, "report", "big", "--html", "page.html", "--trace", "trace.json"]
    measure = (
        f"import resource, subprocess; subprocess.run({words!r}, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    *text, peak = execute(*python(measure), env=command.env).stdout.splitlines()
    assert f"{10 * rounds:,} pointers lost alignment" in "".join(text)
    return int(peak)


def test_memory_does_not_grow_with_the_dump():
    small, large = peak_kib(100), peak_kib(2500)
    assert Path("big").stat().st_size > 35e6
    assert large < small + 4096
