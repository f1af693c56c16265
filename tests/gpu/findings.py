"""What cgshim must say of clients/graph_bugs.py and clients/sound_graphs.py."""

import re
from pathlib import Path

BUGS = Path(__file__).resolve().parent / "clients/graph_bugs.py"


def marked_lines(name):
    """From each word that ends a line of that function to the line's number."""
    source = BUGS.read_text()
    body = re.search(rf"^def {name}\(.*?(?=^\S)", source, re.MULTILINE | re.DOTALL)
    return {
        word: source.count("\n", 0, body.start() + comment.start()) + 1
        for comment in re.finditer(r"  # ([\w, ]+)$", body[0], re.MULTILINE)
        for word in comment[1].split(", ")
    }


def own_lines(stack):
    frames = (stack or {}).get("frames", ())
    return [frame["line"] for frame in frames if frame.get("file") == str(BUGS)]


def names_the_lines(name, _, shimmed):
    found = shimmed.events("stale_pointer")
    if len(found) != 1:
        return f"{len(found)} stale pointers, in {[each['kernel'][:40] for each in found[:3]]}"
    stacks = {**(found[0]["allocation"] or {}), **found[0]}
    wrong = [word for word, n in marked_lines(name).items() if n not in own_lines(stacks.get(word))]
    return f"the wrong line for: {', '.join(wrong)}" if wrong else None


def names_the_two_views(_, shimmed):
    found = [
        (each["cause"], *own_lines((each["new_allocation"] or {}).get("allocated"))[:1])
        for each in shimmed.events("static_mismatch")
    ]
    expected = [("misaligned", line) for line in marked_lines("layoutlm_misaligned").values()]
    return None if sorted(found) == expected else f"found {found[:6]}, not {expected}"


def copies_the_view(_, shimmed):
    return None if shimmed.stats[0]["realigned"] else "no launch ran on a copy"


def finds_no_stale_pointer(_, shimmed):
    if not shimmed.events("summary"):
        return "the dump is not whole"
    if not any(graph["launches"] for graph in shimmed.events("program_graph")):
        return "the program launched no graph"
    stale = shimmed.events("stale_pointer")
    return f"{len(stale)} stale pointers, as in {stale[0]['kernel'][:60]}" if stale else None
