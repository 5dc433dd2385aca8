"""The docs' examples work. A comment before a block marks it as a file, commands or Python."""

import re
import runpy
import shlex
import socket
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import slewbench

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MARKED = re.compile(r"<!-- (file|run|python):? ?(.*?) ?-->\n```\w*\n(.*?)```", re.DOTALL)


def marked_blocks(page):
    return MARKED.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [*filter(marked_blocks, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, cli, write):
    for kind, argument, text in marked_blocks(page):
        if kind == "file":
            write(argument, text)
        elif kind == "python":
            runpy.run_path(str(write("example.py", text)))
        for line in text.replace("\\\n", " ").splitlines() if kind == "run" else ():
            ran = cli(*shlex.split(line, comments=True)[1:])
            assert str(ran.exit_code) in (argument or "0").split(), (line, ran.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_worked_protocol_drives_a_head(write):
    [source] = [
        text for _, name, text in marked_blocks(ROOT / "docs/plugins.md") if name == "lines.py"
    ]
    angles_deg = [6.0, -9.0]

    def be_a_head(server):
        with suppress(OSError), server.accept()[0] as link, link.makefile("rb") as lines:
            for line in lines:
                for axis, rate in enumerate(line.split()[1:]):
                    angles_deg[axis] += 0.02 * float(rate)
                link.send(b"A %.3f %.3f\n" % tuple(angles_deg))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=be_a_head, args=(server,), daemon=True).start()
        port = f"socket://127.0.0.1:{server.getsockname()[1]}"
        head = {"port": port, "protocol": f"{write('lines.py', source)}:Lines"}
        overrides = {"rig.turntable": head, "duration_s": 3, "start.offset_deg": [1, 1]}
        result = slewbench.run("parked", tracker="ideal", controller="pd", overrides=overrides)
    assert result.error is None
    assert angles_deg == pytest.approx([4.8, -10.6], abs=0.3)
