"""Reading the manual: its pages, their links and commands, and the output that they show."""

import dataclasses
import re

from support import ROOT

README = ROOT / "README.md"
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")
# What differs from run to run, or from machine to machine, and what it is compared as.
VARYING = {
    r"^(Sampler|Samples|Stacks|CPU time|Waiting) .*(\n {10}\S.*)*": r"\1",
    r"/\S*/examples/": "examples/",
    r"0x[0-9a-f]+|\(new\)": "",
    r"(__strcmp)_\w+": r"\1",
    r"\d[\d,.]* ([num]?s|[KMG]?i?B)\b": "",
    # A line's number stays: it is whole, and no word comes right after it.
    r"\d[\d,]*\.\d+%?|\d+%|(?<![\d:])\d[\d,]*(?= [a-z])": "",
}


@dataclasses.dataclass
class Example:
    """A line for the shell, with the output that the page shows for it, if it shows any."""

    command: str
    output: str | None = None

    @property
    def installs(self):
        return self.command.startswith("./dev ")


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    """The examples of each block of shell commands."""
    for language, text in FENCE.findall(page.read_text()):
        if language == "sh":
            yield [Example(line) for line in text.splitlines()]
        elif language == "console":
            parts = (part.partition("\n") for part in re.split(r"^\$ ", text, flags=re.M)[1:])
            yield [Example(command, output) for command, _, output in parts]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def commands_in(page):
    """Each use of takibi, in a block or in the text, up to the end of its own arguments."""
    lines = [example.command for block in blocks_of(page) for example in block]
    for line in lines + SPAN.findall(prose_of(page)):
        found = re.search(r"(?:^|sudo |-- |=\S* |\.whl | /)takibi ([a-z]+(?: .*)?)", line)
        if found:
            yield re.split(r" (?:-- |#|>|\|\| )", found[1])[0]


def links_in(page):
    """Each as the file that it leads to, and the anchor there."""
    for target in re.findall(r"\]\(([^)]+)\)", SPAN.sub("", prose_of(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def steady_lines(output):
    for pattern, replacement in VARYING.items():
        output = re.sub(pattern, replacement, output, flags=re.M)
    return [" ".join(line.split()) for line in output.splitlines() if line.strip()]


def is_as_shown(output, shown):
    """Whether it has the same lines, but for their figures. A line of dots stands for any lines."""
    lines = ("(?:.*\n)*?" if x == "..." else re.escape(x) + "\n" for x in steady_lines(shown))
    return bool(re.fullmatch("".join(lines), "".join(f"{x}\n" for x in steady_lines(output))))
