"""README.md and the pages under docs/, taken apart."""

import re

from project import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page):
    """The language and the text of each."""
    return BLOCK.findall(page.read_text())


def sessions(block):
    """The commands of a `console` block, each with the lines that it is shown to print."""
    parts = [part.splitlines() for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
    return [(lines[0], lines[1:]) for lines in parts]


def untrue_lines(shown, printed):
    """Those that were not printed, in that order. Figures, ids and spacing may differ, and a line may go on."""

    def shape(line):
        line = re.sub(r"\(\w{10}\)", "(ID)", line)
        # A simulated trial may end before its memory is sampled.
        line = re.sub(r" and \d+G of memory", "", line)
        return re.sub(r"(?<![\w=.:])\d[\d,.]*(?:[dhms]\d*)*", "0", " ".join(line.split()))

    left = [shape(line) for line in printed.splitlines()]
    untrue = []
    for line in shown:
        if line.strip() in ("", "..."):
            continue
        found = next((i for i, other in enumerate(left) if other.startswith(shape(line))), None)
        if found is None:
            untrue.append(line)
        else:
            left = left[found + 1 :]
    return untrue


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if re.match(r"\w+:", link):
            continue
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def help_of(project):
    """Each listed command's flags, from what --help prints."""
    commands = re.findall(r"^  ([a-z-]+) ", project.trawl("--help").stdout, re.MULTILINE)
    flags = {}
    for command in commands:
        options = project.trawl(command, "--help").stdout.partition("\nOptions:\n")[2]
        rows = re.findall(r"^  (?:(-\w) \[ )?(--[\w-]+)", options, re.MULTILINE)
        flags[command] = {flag for row in rows for flag in row if flag}
    return flags
