"""A library that the host cannot use gives a message and exit status 1."""

import subprocess

import pytest

PLUGIN = """
#include <graft/abi.h>
void nowhere(void);
static GraftStatus run(void* self, GraftPassRun* pass_run, GraftGraph* graph, GraftAttributes a) {{
  return GRAFT_OK;
}}
static GraftPass pass = {{{{sizeof(GraftPass), GRAFT_PART_PASS, "acme"}}, .run = run}};
static GraftStatus load(const GraftHost* host, GraftRegistry* registry) {{
  {before}
  return host->add_part(registry, &pass.part);
}}
const GraftPlugin* graft_plugin(void) {{
  static const GraftPlugin plugin = {{{major}, {minor}, load}};
  return &plugin;
}}
"""


def plugin(before="", major="GRAFT_ABI_MAJOR", minor="GRAFT_ABI_MINOR"):
    return PLUGIN.format(before=before, major=major, minor=minor)


@pytest.fixture
def library(tmp_path):
    return tmp_path / "acme.so"


@pytest.fixture
def compile_c(installation, library):
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-I",
        installation.prefix / "include",
        "-o",
        library,
    ]
    return lambda source: subprocess.run(
        [*command, "-xc", "-"], input=source, text=True, check=True
    )


@pytest.fixture
def run_with_acme(installation, source_dir, tmp_path):
    pipeline = tmp_path / "pipeline.json"
    pipeline.write_text('{"extends": "reference", "plugin_paths": ["."], "passes": ["acme"]}')
    model = source_dir / "examples/demo.graft"
    return lambda: installation.graft("run", model, "--pipeline", pipeline)


def test_a_plugin_in_plain_c_works(compile_c, run_with_acme):
    compile_c(plugin())
    process = run_with_acme()
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(
    ("message", "source"),
    [
        pytest.param(message, source, id=message)
        for message, source in {
            "is not a Graft plugin": "int answer(void) { return 42; }",
            "returned null": "void* graft_plugin(void) { return 0; }",
            "built for plugin ABI 99.0": plugin(major="99", minor="0"),
            "rebuild it": plugin(minor="GRAFT_ABI_MINOR + 1"),
            "undefined symbol: nowhere": plugin("if (!host) nowhere();"),
            "failed to load: no device": plugin(
                'host->set_error("no device"); return GRAFT_FAILED;'
            ),
            "lacks a required entry": plugin("pass.part.size = sizeof(GraftPart);"),
            "has only 8 bytes": plugin("pass.part.size = 8;"),
            "unknown kind": plugin("pass.part.kind = 7;"),
            'adds pass "acme" twice': plugin("host->add_part(registry, &pass.part);"),
            'no pass "acme" in': plugin("return GRAFT_OK;"),
        }.items()
    ],
)
def test_a_faulty_plugin(message, source, compile_c, run_with_acme):
    compile_c(source)
    process = run_with_acme()
    assert process.returncode == 1
    assert "acme.so" in process.stderr
    assert message in process.stderr


@pytest.mark.parametrize("kept", [0, 10, 5000])
def test_a_truncated_library(kept, library, compile_c, run_with_acme):
    compile_c(plugin())
    library.write_bytes(library.read_bytes()[:kept])
    process = run_with_acme()
    assert process.returncode == 1
    assert "cannot load" in process.stderr
    assert "acme.so" in process.stderr
