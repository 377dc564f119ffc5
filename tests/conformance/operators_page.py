"""Writes the tables of docs/operators.md from the installed plugins and ONNX's schemas."""

import json
import subprocess
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import onnx

from conformance import suite

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
MARKER = "<!-- `./dev operators` writes the rest of this page. -->\n"
# No plugin defines these: the frontend turns them into other things.
TRANSLATED = {
    "Constant": "a constant",
    "Scatter": "`ScatterElements`",
    "SequenceMap": "a `Loop`",
    "Upsample": "`Resize`",
}


def registered_ops():
    """The plugin that defines each op."""
    listing = subprocess.run(["graft", "plugins", "--json"], capture_output=True, check=True)
    return {op: part["name"] for part in json.loads(listing.stdout) for op in part.get("ops", [])}


def standard_ops():
    """The opsets in which each of ONNX's ops changed."""
    versions = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        versions[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema.since_version)
    return {op: sorted(versions[op]) for op in sorted(versions)}


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def paragraph(text):
    return textwrap.fill(text, 100, break_on_hyphens=False)


def listed(entries, entry_of):
    """How many cases the entries cover, and their table."""
    counts = Counter(map(entry_of, suite.CASES))
    rows = [(", ".join(f"`{name}`" for name in e.cases), counts[e], e.reason) for e in entries]
    return sum(counts[e] for e in entries), table(("Cases", "Count", "Reason"), rows)


def conformance_section():
    refused, refusals = listed(suite.REFUSALS, suite.refusal_of)
    disputed, disputes = listed(suite.DISPUTES, suite.dispute_of)
    random = sum(map(suite.is_random, suite.CASES))
    right = len(suite.CASES) - refused - disputed - random
    summary = paragraph(
        f"Of the {len(suite.CASES):,} cases of onnx {onnx.__version__}, {right:,}"
        f" ({right / len(suite.CASES):.1%}) give their expected outputs, {random} draw random"
        f" numbers, and these {refused} are refused with an error."
    )
    rest = f"The other {disputed} run, but miss expected outputs that are at fault."
    return [summary, refusals, rest, disputes]


def generated():
    registered, standard = registered_ops(), standard_ops()

    def source(op):
        if op in registered:
            return f"`{registered[op]}`"
        return f"read as {TRANSLATED[op]}" if op in TRANSLATED else "refused"

    others = defaultdict(list)
    for op in sorted(registered.keys() - standard.keys()):
        others[registered[op]].append(f"`{op}`")
    sections = [
        "## The backend suite",
        *conformance_section(),
        "## ONNX's ops",
        table(
            ("Op", "Changed in opsets", "Defined by"),
            [(f"`{op}`", ", ".join(map(str, v)), source(op)) for op, v in standard.items()],
        ),
        "## Other ops",
        table(
            ("Defined by", "Ops"),
            [(f"`{plugin}`", ", ".join(ops)) for plugin, ops in sorted(others.items())],
        ),
    ]
    return "".join(f"\n{section}\n" for section in sections)


def current_page():
    return PAGE.read_text().partition(MARKER)[0] + MARKER + generated()


if __name__ == "__main__":
    PAGE.write_text(current_page())
