// The page's state: which pass and which subgraph are on show, and what is selected.
const data = JSON.parse($("data").textContent);
const state = {stage: data.stages.length - 1, scope: "", selected: null};

const PALETTE = ["#3b76e8", "#e08a1e", "#9559d6", "#15a3a3", "#d6559c", "#8a9a1e"];
const NEUTRAL = "#8b94a5";

// A stage's nodes by id. A scope is "" for the model's graph, and otherwise `${owner}:${index}`.
const nodesAt = (index) => data.stages[index].byId ??=
  new Map(data.stages[index].nodes.map((place) => [data.nodes[place].id, data.nodes[place]]));
const ownerOf = (scope) => scope.split(":")[0];
// A group counts as one node, and a port as none.
const missingFrom = (others, nodes) => [...nodes.values()].filter(({id, scope, isPort}) =>
  !others.has(id) && !isPort && !nodes.get(ownerOf(scope))?.members.length);
const changesAt = (index) => data.stages[index].changes ??= {
  added: index ? missingFrom(nodesAt(index - 1), nodesAt(index)) : [],
  removed: index ? missingFrom(nodesAt(index), nodesAt(index - 1)) : [],
};

const timed = [...nodesAt(data.stages.length - 1).values()].filter((node) => node.ms > 0);
timed.sort((a, b) => b.ms - a.ms);
const times = new Map(timed.map((node) => [node.id, node.ms]));
const timeText = (ms) => (ms < 1 ? `${(ms * 1e3).toPrecision(3)} µs` : `${ms.toFixed(2)} ms`);
const heat = (share) => `color-mix(in oklab, #e8431c ${Math.round(100 * share)}%, #9db4d6)`;
const executorTint = (name) => PALETTE[data.executors.indexOf(name) % PALETTE.length] ?? NEUTRAL;

function tintOf({id, executor}) {
  if ($("colour").value === "executor") return executorTint(executor);
  return times.has(id) ? heat(Math.sqrt(times.get(id) / timed[0].ms)) : NEUTRAL;
}

const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
// Names differ at their ends.
const shorten = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);
const query = () => $("search").value.trim().toLowerCase();
const matches = (node) =>
  [node.op, node.name, ...node.from, node.text].join("\n").toLowerCase().includes(query());

function boxOf(node, change) {
  const time = times.has(node.id) ? ` · ${timeText(times.get(node.id))}` : "";
  const title = clip(node.members.join(" + ") || node.op, 40) + (node.subgraphs ? " ⊞" : "");
  const detail = shorten(node.name, 22) + time;
  const [first = "", ...others] = change === "removed" ? [] : node.outputs;
  const [type, placement] = first.split(/(?=\{)/);
  const label = [clip(type, 44) + (others.length ? ` +${others.length}` : ""), placement];
  const width = Math.max(title.length * 8 + 46, detail.length * 6.2 + 20, label[0].length * 6);
  return {node, change, title, detail, label, width};
}

// The scope as it is, and beside it the nodes that the pass removed, with the edges that they had.
function buildScene() {
  const now = nodesAt(state.stage), showsChanges = $("changes").checked && state.stage > 0;
  const before = showsChanges ? nodesAt(state.stage - 1) : now;
  const changedInside = new Set();
  for (const node of showsChanges ? Object.values(changesAt(state.stage)).flat() : [])
    for (let owner = node; (owner = now.get(ownerOf(owner.scope)));) changedInside.add(owner.id);

  const boxes = new Map(), edges = [];
  for (const node of new Map([...before, ...now]).values()) {
    const {id, scope, isPort} = node;
    const change = !now.has(id) ? "removed" : !before.has(id) ? "added"
                 : changedInside.has(id) ? "changed" : "";
    if (scope === state.scope) boxes.set(id, boxOf(node, isPort ? "" : change));
  }
  for (const [id, to] of boxes) {
    const isGone = (source) => !now.has(id) || !now.has(source.id);
    for (const [node, isRemoved] of [[now.get(id), false], [before.get(id), true]]) {
      node?.sources.forEach((source, index, {length}) => {
        if (isRemoved && !isGone(source)) return;
        const slot = length > 1 ? index / (length - 1) - 0.5 : 0;
        edges.push({...source, from: boxes.get(source.id), to, slot, isRemoved});
      });
    }
  }
  layOut([...boxes.values()], edges);
  for (const {from, to, via, isRemoved} of edges)
    if (!via && !isRemoved) to.distant = `from ${shorten(from.node.name, 24)}`;
  scene = {boxes: [...boxes.values()], edges, byId: boxes};
}

// Keeps the node nearest to the middle in its place, if the new scene has it too.
function show(changes = {}) {
  const old = scene;
  Object.assign(state, changes);
  if (!nodesAt(state.stage).has(ownerOf(state.scope))) state.scope = "";
  buildScene();
  const distance = (box) => Math.hypot(box.x - camera.x, box.y - camera.y);
  const [anchor] = old.boxes.filter((box) => scene.byId.has(box.node.id))
    .sort((a, b) => distance(a) - distance(b));
  if (anchor && distance(anchor) * camera.zoom < innerHeight) {
    const {x, y} = scene.byId.get(anchor.node.id);
    moveCamera({x: camera.x + x - anchor.x, y: camera.y + y - anchor.y});
  } else {
    fit(0.85);
  }
  refresh();
}

function goTo(node) {
  state.selected = node.id;
  if (node.scope !== state.scope) show({scope: node.scope});
  const box = scene.byId.get(node.id);
  if (box) moveCamera({x: box.x, y: box.y, zoom: Math.max(camera.zoom, 0.85)});
  refresh();
}

function goToNextChange() {
  const changed = scene.boxes.filter((box) => box.change).sort((a, b) => a.y - b.y);
  if (changed.length) goTo(changed[(changed.indexOf(scene.selected) + 1) % changed.length].node);
}

const row = (click, name, ...notes) =>
  html("button", {class: "row", click, title: name}, html("span", {}, name), notes);
const note = (text, kind = "") => html("small", {class: kind}, text);
const section = (title, items) => (items.length ? [html("h3", {}, title), ...items] : []);
const nodeRows = (nodes, noteOf) =>
  nodes.slice(0, 100).map((node) => row(() => goTo(node), node.name, note(noteOf(node))));

function nodePanel(node) {
  const linked = (ids) => ids.map((id) => scene.byId.get(id).node);
  const users = scene.boxes.filter((box) => box.node.sources.some(({id}) => id === node.id));
  const facts = [node.name, node.executor, times.has(node.id) && timeText(times.get(node.id))];
  return [
    html("h2", {}, node.op), html("p", {}, facts.filter(Boolean).join(" · ")),
    node.fault && html("p", {class: "fault"}, node.fault),
    html("pre", {}, node.text.split("\n").map((line) => html("div", {}, line.slice(2)))),
    ...section("Subgraphs", Array.from({length: node.subgraphs}, (_, index) =>
      row(() => show({scope: `${node.id}:${index}`}), `Open subgraph ${index}`))),
    ...section("Inputs", nodeRows(linked(node.sources.map(({id}) => id)), ({op}) => op)),
    ...section("Users", nodeRows(users.map((box) => box.node), ({op}) => op)),
    ...section("In the model's file",
               [...new Set(node.from)].slice(0, 100).map((name) => html("p", {}, name))),
  ];
}

function stagePanel() {
  const {name, rewrites} = data.stages[state.stage], nodes = nodesAt(state.stage);
  const slowest = timed.filter((node) => nodes.has(node.id)).slice(0, 12);
  return [
    html("h2", {}, name), html("p", {}, `${missingFrom(new Map(), nodes).length} nodes`),
    ...section("Rewrites", Object.entries(rewrites).map(([rule, count]) =>
      html("div", {class: "row"}, html("span", {}, rule), note(`${count}`)))),
    ...section("Slowest nodes", nodeRows(slowest.map(({id}) => nodes.get(id)),
                                         ({id}) => timeText(times.get(id)))),
    ...section("Not timed", data.whyNotTimed ? [html("p", {}, data.whyNotTimed)] : []),
  ];
}

function searchPanel() {
  const found = [...nodesAt(state.stage).values()].filter(matches);
  return [html("h3", {}, `${found.length} found`), ...nodeRows(found, ({op}) => op)];
}

function legend() {
  const entry = (tint, text) => html("span", {style: `--tint: ${tint}`}, text);
  if ($("colour").value === "time")
    return [entry(heat(0), "quick"), entry(heat(1), timeText(timed[0].ms))];
  return data.executors.map((name) => entry(executorTint(name), name));
}

function scopeButtons(scope) {
  const owner = nodesAt(state.stage).get(ownerOf(scope));
  const button = (text) => html("button", {click: () => show({scope})}, text);
  return owner ? [...scopeButtons(owner.scope), button(`${owner.op} ${shorten(owner.name, 22)}`)]
               : [button("Model")];
}

function refresh() {
  const replace = (id, children) => $(id).replaceChildren(...children.filter(Boolean));
  scene.selected = scene.byId.get(state.selected);
  for (const box of scene.boxes)
    Object.assign(box, {tint: tintOf(box.node), isFound: query() && matches(box.node)});
  [...$("stages").children].forEach((item, index) =>
    item.firstChild.classList.toggle("current", index === state.stage));
  $("next").disabled = !scene.boxes.some((box) => box.change);
  replace("scopes", scopeButtons(state.scope));
  replace("legend", legend());
  replace("panel", scene.selected ? nodePanel(scene.selected.node)
                 : query() ? searchPanel() : stagePanel());
  draw();
}

document.title = `${data.model} · Graft`;
$("model").textContent = data.model;
$("pipeline").textContent = `pipeline ${data.pipeline}`;
$("colour").options[1].disabled = !timed.length;
data.stages.forEach(({name}, stage) => {
  const {added, removed} = changesAt(stage);
  $("stages").append(html("li", {}, row(() => show({stage}), name,
    added.length && note(`+${added.length}`, "added"),
    removed.length && note(`−${removed.length}`, "removed"))));
});

$("next").addEventListener("click", goToNextChange);
$("changes").addEventListener("change", () => show());
$("colour").addEventListener("change", refresh);
$("search").addEventListener("input", () => ((state.selected = null), refresh()));
$("canvas").addEventListener("pointerdown", ({target}) => {
  state.selected = target.closest(".node")?.dataset.id ?? null;
  refresh();
});
// Drawing replaces the element under the pointer, so the browser itself sees no double click.
$("canvas").addEventListener("mouseup", ({detail}) => {
  if (detail === 2 && scene.selected?.node.subgraphs) show({scope: `${state.selected}:0`});
});
addEventListener("keydown", (event) => {
  const step = (by) => data.stages[state.stage + by] && show({stage: state.stage + by});
  const action = {
    ArrowLeft: () => step(-1), ArrowRight: () => step(1), n: goToNextChange, f: () => fit(),
    "+": () => zoomBy(1.3), "-": () => zoomBy(1 / 1.3), "/": () => $("search").focus(),
  }[event.key];
  if (!action || event.target === $("search") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
});

show();
