"""ABI 1.0 is frozen: frozen/graft/abi.h is its header, and never changes."""

import re
from pathlib import Path

import numpy as np
import pytest

import graft

FROZEN = Path(__file__).parent / "frozen"


@pytest.mark.parametrize("compiler", ["gcc", "clang-22"])
@pytest.mark.parametrize("flags", [[], ["-I", FROZEN]], ids=["present", "frozen"])
def test_a_plugin_in_plain_c_rewrites_and_runs(compiler, flags, workbench):
    strict = ["-std=c11", "-Wall", "-Wpedantic", "-Werror"]
    workbench.build(*strict, *flags, compiler=compiler, OP='"Ceil"', ADDEND=10)
    session = graft.InferenceSession(workbench.model, pipeline=workbench.pipeline)
    assert session.run(None, {"x": np.float32([2.5, -1.5])})[0].tolist() == [13, 9]


def declarations(header):
    """The members of each struct and enum, and the value of each macro."""
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    found = {name: [value.strip()] for name, value in re.findall(r"#define (\w+) (.+)", text)}
    for kind, name, body in re.findall(r"\b(struct|enum) (\w*) ?\{(.*?)\}", text, flags=re.DOTALL):
        members = body.split(";" if kind == "struct" else ",")
        members = [" ".join(member.split()) for member in members if member.strip()]
        found[f"{kind} {name or members[0]}"] = members
    return found


def test_the_header_only_grows_at_its_ends(source_dir):
    frozen = declarations(FROZEN / "graft/abi.h")
    present = declarations(source_dir / "sdk/include/graft/abi.h")
    assert "struct GraftHost" in frozen
    has_new_minor = present.pop("GRAFT_ABI_MINOR") != frozen.pop("GRAFT_ABI_MINOR")
    for name, members in frozen.items():
        is_table = members[0] in ("size_t size", "GraftPart part") and name != "struct GraftPart"
        may_grow = has_new_minor and (is_table or name.startswith("enum"))
        assert present[name][: len(members) if may_grow else None] == members, name
