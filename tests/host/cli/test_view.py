"""The page of `graft view`, driven in headless Chromium as a user would drive it."""

import html
import json
import re
import subprocess

import onnx
import pytest
from onnx import helper

HANDS = """
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const find = (selector, text) => all(selector).find((item) => item.textContent.includes(text));
const click = (selector, text) => find(selector, text).click();
const press = (key) => (dispatchEvent(new KeyboardEvent("keydown", {key})), draw());
const point = (text) =>
  find(".node", text).dispatchEvent(new PointerEvent("pointerdown", {bubbles: true}));
const enter = (id, value, event) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event(event));
};
const ops = (selector = "") => texts(`.node${selector} text:nth-of-type(1)`).sort();
const seen = {};
"""


@pytest.fixture
def browse(graft, tmp_path):
    """Opens the model's page, runs a script in it, and returns what that puts into `seen`."""

    def browse(model, script, *options):
        page = tmp_path / "page.html"
        graft("view", model, "-o", page, *options)
        with page.open("a") as file:
            file.write(f"""<script>{HANDS}
                try {{ {script} }} catch (error) {{ errors.push(error.stack); }}
                document.body.textContent = JSON.stringify({{seen, errors}});</script>""")
        command = [
            "chromium",
            "--headless",
            "--no-sandbox",  # It does not start as root otherwise, as in a container.
            "--disable-gpu",
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path / 'profile'}",
            "--window-size=1400,1400",
            "--dump-dom",
            page.as_uri(),
        ]
        dom = subprocess.run(
            command, capture_output=True, text=True, timeout=120, check=True
        ).stdout
        result = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
        assert result["errors"] == []
        return result["seen"]

    return browse


@pytest.mark.full
def test_a_walk_through_the_passes(browse, save):
    model = save("""graph(%x: f32[1,8,6,6]) {
      %w = const f32[8,8,3,3] random  %trips = const i64[] [2]  %true = const bool[] [1]
      %same = Identity(%x)  %conv = Conv(%same, %w)  %relu = Relu(%conv)
      %y = Loop(%trips, %true, %relu) {num_carried = 1} graph(%i, %go, %state) {
        %inner = Asinh(%state)  return %go, %inner
      }
      return %y
    }""")
    script = """
      seen.labels = texts(".label");
      const tint = (op) => find(".node", op).style.getPropertyValue("--tint");
      seen.tints = [tint("Conv + Relu"), tint("Loop")];
      enter("colour", "time", "change");
      seen.heat = tint("Conv + Relu");
      seen.timed = find(".node", "Conv + Relu").textContent;

      click("#stages button", "(as read)");
      press("f");
      seen.read = ops();
      press("ArrowRight");
      seen.simplified = ops(".removed");
      click("#stages button", "fuse-groups");
      press("f");
      seen.fused = [ops(".added"), ops(".removed")];

      point("Loop");
      click("#panel button", "Open subgraph 0");
      seen.body = ops();
      click("#scopes button", "Model");
      enter("search", "asinh", "input");
      click("#panel button", "inner");
      seen.found = [ops(".selected"), texts("#scopes button")];
    """
    seen = browse(model, script)
    assert {"f32[1,8,4,4]", "{NCHW}", "{NCHW, channels-last}"} <= set(seen["labels"])
    assert len({*seen["tints"], seen["heat"]}) == 3
    assert re.search(r"\d [µm]s", seen["timed"])
    assert seen["read"] == ["Conv", "Identity", "Loop ⊞", "Relu", "input", "output"]
    assert seen["simplified"] == ["Identity"]
    assert seen["fused"] == [["Conv + Relu ⊞"], ["Conv", "Relu"]]
    assert "Asinh" in seen["body"]
    assert seen["found"] == [["Asinh"], ["Model", "Loop y"]]


@pytest.mark.full
def test_names_stay_text(browse, save):
    name = "</script><!--<script>\"'&amp;{{data}}<img src=x onerror=document.title=1>"
    graph = helper.make_graph(
        [helper.make_node("<b>Op</b>", [name], ["y"], name=name, domain="acme", note=name)],
        "names",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["<i>"])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1])],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("acme", 1)]
    script = """
      seen.note = texts("#panel p").join();
      point("<b>Op</b>");
      seen.panel = texts("#panel p");
      seen.markup = all("img, b, i").length;
    """
    seen = browse(save(helper.make_model(graph, opset_imports=opsets)), script)
    assert name in seen["panel"]
    assert seen["markup"] == 0
    assert "no plugin of the pipeline defines" in seen["note"]


@pytest.mark.full
def test_a_large_model_is_drawn_only_where_it_is_in_sight(browse, save):
    lines = [
        f"%a{i} = Asinh(%v{i})  %b{i} = Identity(%a{i})  %c{i} = Mod(%b{i}, %v0) {{fmod = 1}} "
        f"%v{i + 1} = PRelu(%c{i}, %v{i})"
        for i in range(600)
    ]
    model = save(f"graph(%v0: f32[4]) {{ {' '.join(lines)} return %v600 }}")
    script = """
      click("#stages button", "(as read)");
      seen.count = texts("#panel p")[0];
      seen.drawn = all(".node").length;
      enter("search", "c577", "input");
      click("#panel button", "c577");
      seen.found = ops(".selected");
      seen.distant = texts(".label").includes("from v0");
      const places = scene.boxes.map(({x, y}) => `${x} ${y}`);
      seen.apart = new Set(places).size === places.length && !places.join().includes("NaN");
    """
    seen = browse(model, script, "--no-run")
    assert seen.pop("drawn") in range(5, 60)
    assert seen == {"count": "2400 nodes", "found": ["Mod"], "distant": True, "apart": True}


def test_the_page_needs_no_other_file(graft, arithmetic, tmp_path):
    report = graft.json("view", arithmetic, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert report["why_not_timed"] is None
    assert "default-src 'none'" in page
    assert not re.search(r"https?:|\b(src|href)=|url\(|@import", page)
