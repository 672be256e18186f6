"""README.md and the pages under docs/, taken apart."""

import re

from project import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page):
    """The language and the text of each."""
    return BLOCK.findall(page.read_text())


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
