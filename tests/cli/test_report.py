"""What `cgshim report` says, and in which order."""

import json
import os
import re
from pathlib import Path

import pytest
from made_up import (
    LONG_NAME,
    allocation,
    header,
    kept_out,
    long_step,
    mismatch,
    program_graph,
    stale_tensor,
    stats,
    summary,
    training,
    write,
)
from support import SAMPLES, execute, flat

from cgshim.reasons import reason
from cgshim.report.fields import Fields
from cgshim.report.stacks import Stack


def test_version_1_stats_as_the_library_wrote_them(report):
    text = flat(report(SAMPLES / "stats-1.json").stdout)
    assert "67.1% of 425 launches replayed in 2 graphs (69.5% in the steady state)" in text
    assert "error 1 pointer in the program's own graphs" in text


def test_a_version_1_dump_as_the_library_wrote_it(report):
    text = flat(report(SAMPLES / "dump-1.jsonl", SAMPLES / "stats-1.json").stdout)
    assert "67.1% of 425 launches replayed in 2 graphs (69.5% in the steady state)" in text
    assert "led into freed memory argument 1 of absorb_quads" in text
    assert "1 pointer lost alignment argument 1 of absorb" in text
    assert "1 pointer moved after warm-up argument 0 of twist" in text
    assert "Steps take 2 different paths" in text


def test_a_healthy_run_on_a_real_gpu_gets_no_remedy(report):
    text = flat(report(SAMPLES / "dump-1-layoutlm.jsonl").stdout)
    assert "(97.0% in the steady state) Nothing needs attention." in text
    assert "one by one, mostly early in the run" in text
    assert "->" not in text


def test_a_handful_of_launches_is_no_warning(report):
    few = stats(launches=5, replayed=0, direct={"short": 5}, steady={"launches": 3, "replayed": 0})
    text = flat(report(write("stats", few)).stdout)
    assert "note 100% of launches went to the driver one by one: the program made too few" in text


@pytest.mark.parametrize(
    ("live", "expected"),
    [(True, "note 1 pointer moved"), (False, "error 1 pointer reached a kernel after")],
)
def test_only_a_kernel_given_freed_memory_is_an_error(report, live, expected):
    memory = {"old_allocation": allocation(live=False), "new_allocation": allocation(live=live)}
    dump = write("dump", header(), mismatch(cause="freed", **memory))
    assert expected in flat(report(dump).stdout)


def test_findings_come_worst_first_with_their_latest_counts(report):
    text = flat(report(write("dump", *training())).stdout)
    order = ["led into freed memory", "lost alignment", "moved after warm-up"]
    assert sorted(order, key=text.index) == order
    assert "0x7f3a40000100 (aligned to 256) became 0x7f3a40000104 (aligned to 4)" in text
    assert "rebound 44 times, first in step 6, site 12" in text
    assert "Nothing needs attention" not in text


def test_the_step_and_what_blocks_hand_capture(report):
    text = flat(report(write("dump", *training())).stdout)
    assert "1,400 launches: 1,360 went in 40 graphs and 40 one by one" in text
    assert "4 waits for the GPU inside the step: cuCtxSynchronize (4)" in text
    assert "Steps take 2 different paths" in text
    assert "420 of 3,420 pointer arguments change" in text


def test_a_healthy_run_needs_no_attention(report):
    text = report(write("stats", stats())).stdout
    assert "95.0% of 10,000 launches replayed in 22 graphs (100% in the steady state)" in text
    assert "Nothing needs attention" in text


def test_a_low_share_gets_the_remedy_and_the_calls_to_blame(report):
    poor = stats(replayed=1000, direct={"short": 9000}, steady={"launches": 5000, "replayed": 500})
    text = flat(report(write("stats", poor)).stdout)
    assert "warning 90.0% of launches went to the driver one by one" in text
    assert "Most frequent: cuStreamSynchronize (50)" in text


def test_stats_alone_reveal_stale_pointers_and_pass_through(report):
    text = flat(report(write("stats", stats(stale_pointers=2, pass_through="old driver"))).stdout)
    assert text.index("error 2 pointers") < text.index("stopped holding work in process 41: old")


def test_ranks_are_summed_ordered_and_compared(report):
    Path("run").mkdir()
    lagging = {"replayed": 2000, "direct": {"threads": 8000}, "steady": None}
    for rank in (10, 2, 1):
        write(f"run/{rank}.json", stats(rank=str(rank), **(lagging if rank == 2 else {})))
    text = flat(report("run").stdout)
    assert "70.0% of 30,000 launches" in text
    assert "rank 2 replayed less than the other ranks" in text
    assert text.index("rank 1 node1") < text.index("rank 2 node1") < text.index("rank 10 node1")


def test_a_finding_on_every_rank_is_told_once(report):
    files = [write(f"rank{rank}", *training(rank=str(rank))) for rank in (0, 1)]
    text = flat(report(*files).stdout)
    assert text.count("argument 31") == 1
    assert "rebound 88 times, first in step 6, site 12, in rank 0, rank 1" in text


def test_the_stats_and_dump_of_one_process_count_once(report):
    text = report(write("stats", stats()), write("dump", header(), summary())).stdout
    assert "of 10,000 launches" in text


def test_two_runs_with_one_process_id_stay_apart(report):
    text = report(write("first", stats()), write("second", stats(launches=20000))).stdout
    assert "of 30,000 launches" in text


def test_an_earlier_copy_of_a_running_process_counts_once(report):
    early = write("early", stats(job="1", launches=9600, finished=False))
    text = report(early, write("late", stats(job="1"))).stdout
    assert "of 10,000 launches" in text
    assert "may lack" not in text


def test_runs_that_share_a_folder_are_pointed_out(report):
    killed = write("killed", header(job="1"))
    assert "2 processes" in report(killed, write("later", stats(job="2"))).stdout
    ranks = [write(rank, stats(rank=rank, job=rank)) for rank in "01"]
    assert "separate runs" not in report(*ranks).stdout
    text = report(*ranks, write("again", stats(rank="1", job="2", host="node2"))).stdout
    assert "files of at least 2 separate runs are added up" in text


def test_many_findings_are_folded_unless_all_are_asked_for(report):
    dump = write("dump", header(), *(mismatch(index, arg=index) for index in range(10)))
    assert "and 7 more" in report(dump).stdout
    assert report(dump, "--all").stdout.count("became") == 10


def test_each_kernel_kept_out_is_named_under_its_reason(report):
    rows = [kept_out(f"scan{n}", launches=50 - n) for n in range(20)]
    rows += [kept_out(LONG_NAME, "unsupported", 7), kept_out("novelty", "novel", 1)]
    dump = write("dump", header(), summary(kept_out=rows))
    text = flat(report(dump).stdout)
    listed = " ".join(f"scan{n}: {50 - n} launches" for n in range(20))
    assert (
        f"20 kernels kept out of graphs (excluded): {reason('excluded').meaning} {listed} ->"
        in text
    )
    assert f"1 kernel kept out of graphs (unsupported): {reason('unsupported').meaning}" in text
    assert "this release does not know novelty: 1 launch -> Upgrade cgshim." in text
    assert LONG_NAME not in text
    assert f"{LONG_NAME}: 7 launches" in flat(report(dump, "--all").stdout)


def test_kernels_kept_out_are_merged_over_ranks(report):
    rows = {"0": [kept_out("rare", launches=150), kept_out()], "1": [kept_out(), kept_out()]}
    files = [write(rank, stats(rank=rank, kept_out=rows.get(rank))) for rank in "012"]
    files.append(write("dump", header(rank="1"), summary(rank="1", kept_out=rows["1"])))
    text = flat(report(*files).stdout)
    assert "scan: 300 launches, in rank 0, rank 1 rare: 150 launches, in rank 0 ->" in text


def test_no_kernel_kept_out_reads_as_a_file_without_the_key(report):
    text = report(write("old", stats())).stdout
    assert "kept out" not in text
    assert report(write("new", stats(kept_out=[]))).stdout == text


def test_library_calls_are_summed_with_the_main_reasons_for_making_them(report):
    calls = {"skipped": 900, "new": 60, "check": 30, "varies": 9, "failed": 1}
    files = [write(rank, stats(rank=rank, library_calls=calls)) for rank in "01"]
    text = report(*files).stdout
    assert "skipped 1,800 of 2,000 calls to cuBLAS and cuDNN;" in text
    assert "; made: new 120, check 60, varies 18\n" in text
    assert "cuBLAS" not in report(write("none", stats(library_calls={}))).stdout
    moved = write("moved", stats(library_calls=calls, relocated_calls=800))
    assert "cuDNN, 800 of them by relocation;" in report(moved).stdout


def test_the_list_of_kernels_changes_no_report(report):
    first, *rest = training()
    listed = {"event": "kernel", "time_us": 1, "kernel": "scan", "symbol": "_Z4scanv"}
    assert (
        report(write("new", first, listed, *rest)).stdout
        == report(write("old", first, *rest)).stdout
    )


def test_a_capped_dump_says_so(report):
    dump = write("dump", header(), {"event": "truncated", "limit_bytes": 1 << 20})
    assert "stopped at its cap of 1.0 MiB" in report(dump).stdout


def test_what_the_library_left_out_is_not_passed_over(report):
    counts = {"event": "finding_counts", "counts": [], "omitted": 5}
    text = flat(report(write("dump", header(), counts, long_step() | {"omitted": 90})).stdout)
    assert "leaves out 5 more findings" in text
    assert "leaves out its last 90 pieces" in text


def test_unknown_events_keys_and_reasons_are_tolerated(report):
    dump = write("dump", header(new=[1]), {"event": "new"}, summary(direct={"novel": 500}))
    assert "5.0% novel" in report(dump).stdout


def test_the_trace_holds_each_rank_with_its_pieces_cuts_and_findings(report):
    files = [write(f"rank{rank}", *training(rank=str(rank))) for rank in (0, 1)]
    report(*files, "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert names == ["python rank 0 on node1", "python rank 1 on node1"]
    first = [event for event in events if event["pid"] == 1 and event["ph"] != "M"]
    pieces = [event for event in first if "patched" in event["args"]]
    assert sum(piece["args"]["launches"] for piece in pieces) == 1400
    assert all(a["ts"] + a.get("dur", 0) <= b["ts"] for a, b in zip(pieces, pieces[1:]))
    assert sum("waits" in event["args"] for event in first) == 20
    assert {"step 9", "build graph 0", "stale_pointer: freed"} <= {e["name"] for e in first}


def test_a_trace_needs_a_dump(report):
    done = report(write("stats", stats()), "--trace", "trace.json", status=2)
    assert "needs a dump" in done.stderr
    assert not Path("trace.json").exists()


def test_an_input_is_never_overwritten(report):
    dump = write("dump", *training())
    before = Path(dump).read_bytes()
    other = write("other", *training(rank="1"))
    # The second is `--html *.jsonl`, with the page's name forgotten.
    for words in ((dump, "--html", dump), ("--html", dump, other), ("--trace", dump, other)):
        assert "dump holds stats or a dump" in report(*words, status=2).stderr
    assert Path(dump).read_bytes() == before


def test_outputs_need_names_of_their_own(report):
    write("dump.jsonl", *training())
    for words in (("--html=a", "--trace=./a"), ("--html", "-"), ("--trace", "")):
        assert "needs a file name of its own" in report(".", *words, status=2).stderr
    for _ in range(2):
        assert report(".", "--trace=trace.json").stderr == "cgshim: wrote trace.json\n"


def test_the_c_librarys_frames_are_not_the_users(report):
    Path("libc.c").write_text("int main(void) { return 0; }")
    execute("cc", "-g", f"-fdebug-prefix-map={Path.cwd()}=./csu", "libc.c", "-o", "libc")
    main = int(re.search(r"(\w+) T main", execute("nm", "libc").stdout)[1], 16)
    frames = [{"object": str(Path("libc").resolve()), "address": hex(main + 1)}]
    (frame,) = Stack.read(Fields({"frames": frames}, "")).frames
    assert (frame.short, frame.is_own) == ("libc.c:1 in main", False)


def test_a_stale_tensor_is_told_by_the_users_lines(report):
    source = Path("serve.py").resolve()
    source.write_text("".join(f"    step_{line}()\n" for line in range(1, 6)))
    dump = write("dump", header(), stale_tensor(source))
    assert (
        "allocated serve.py:1 in serve (64.0 KiB) step_1() captured serve.py:2 in serve step_2() "
        "freed serve.py:3 in serve step_3() new owner serve.py:4 in serve (64.0 KiB) step_4() "
        "replayed serve.py:5 in serve step_5() ->"
    ) in flat(report(dump).stdout)
    assert "step_1() through /site-packages/torch/linear.py:9" in flat(report(dump, "--all").stdout)


@pytest.mark.parametrize("name", ["secret.txt", "missing.py", "pipe.py"])
def test_only_source_files_are_quoted(report, name):
    Path("secret.txt").write_text("hunter2\n" * 5)
    os.mkfifo("pipe.py")
    text = report(write("dump", header(), stale_tensor(Path(name).resolve()))).stdout
    assert f"{name}:1 in serve" in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("certainty", "severity", "caveat"),
    [("likely", "error", "Likely, not certain"), ("possible", "warning", "Possible, not certain")],
)
def test_a_finding_says_how_sure_it_is(report, certainty, severity, caveat):
    text = flat(report(write("dump", header(), stale_tensor("a.py", certainty=certainty))).stdout)
    assert f"{severity} 1 pointer in the program's own graphs" in text
    assert caveat in text


@pytest.mark.parametrize("setting", ["CGSHIM_REALIGN=copy", "CGSHIM_AUDIT=error"])
def test_a_knob_that_is_set_is_not_advised(report, setting):
    for knobs in ({}, dict([setting.split("=")])):
        dump = write("dump", header(knobs=knobs), mismatch(0), stale_tensor("a.py", id=1))
        assert (setting in report(dump).stdout) == (not knobs)


@pytest.mark.parametrize("unseen", ["unreported", "exempt", "pageable", None])
def test_all_is_well_only_if_all_was_seen(report, unseen):
    graph = program_graph(**{unseen: 2} if unseen else {})
    text = flat(report(write("dump", header(), graph, summary())).stdout)
    assert ("Nothing needs attention" in text) == (unseen is None)
    assert "0x55d0 70 12 40 38" in text


def test_a_tensor_that_several_kernels_take_is_told_once(report):
    block = allocation(kind="block", pool="pytorch")
    sites = (mismatch(site, kernel=f"kernel{site}", new_allocation=block) for site in range(3))
    text = flat(report(write("dump", header(), *sites)).stdout)
    assert "1 pointer lost alignment" in text
    assert "and at 2 other sites" in text
