// Draws the part of a laid-out graph that is in sight, and lets the user move about it.
const $ = (id) => document.getElementById(id);

// Children that are strings become text, so a model's names are never read as markup.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS($("canvas").namespaceURI, tag), attributes, children);
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

const camera = {x: 0, y: 0, zoom: 1};  // The point in the middle of the canvas.
let scene = {boxes: [], edges: []};

// A curve that is drawn towards each of its points in turn.
function edgePath({from, to, via, slot}) {
  const start = {x: from.x, y: from.y + HEIGHT / 2};
  const end = {x: to.x + slot * Math.min(to.width / 2, 70), y: to.y - HEIGHT / 2};
  const arrow = "m-3.5 -5l3.5 5l3.5 -5";
  if (!via) return `M${start.x} ${start.y}v28M${end.x} ${end.y - 14}v14${arrow}`;
  const points = [
    {x: start.x, y: start.y + 24},
    ...via.flatMap(({x, y}) => [{x, y: y - HEIGHT / 2}, {x, y: y + HEIGHT / 2}]),
    {x: end.x, y: end.y - 22},
  ];
  const curves = points.map(({x, y}, index) => {
    const next = points[index + 1];
    return `Q${x} ${y} ${next ? `${(x + next.x) / 2} ${(y + next.y) / 2}` : `${end.x} ${end.y}`}`;
  });
  return `M${start.x} ${start.y}${curves.join("")}${arrow}`;
}

function drawBox(box, isNear) {
  const {width, change, node} = box;
  const selected = box === scene.selected;
  const flags = {node: true, [change]: change, found: box.isFound, selected};
  const sign = {added: "+", removed: "−", changed: "∆"}[change];
  return svg("g", {class: classes(flags), style: `--tint: ${box.tint}`, "data-id": node.id,
                   transform: `translate(${box.x} ${box.y})`},
    svg("rect", {x: -width / 2, y: -HEIGHT / 2, width, height: HEIGHT, rx: node.isPort ? 20 : 7}),
    isNear && [svg("text", {y: -2}, box.title), svg("text", {y: 13, class: "detail"}, box.detail),
               sign && svg("text", {x: 11 - width / 2, y: -2, class: "mark"}, sign)]);
}

// The types that leave a box, and the names of the inputs whose edges are not drawn whole.
function drawLabels(box) {
  const label = (y, text, isLaidOut) => text &&
    svg("text", {x: box.x, y: box.y + y, class: isLaidOut ? "label laid-out" : "label"}, text);
  const [type, placement] = box.label;
  return [label(33, type), label(44, placement, placement?.includes(",")),
          label(-38, box.distant)];
}

function draw() {
  const {width, height} = $("canvas").getBoundingClientRect(), {x, y, zoom} = camera;
  const overlaps = (a, b, middle, reach) =>
    Math.min(a, b) < middle + reach && Math.max(a, b) > middle - reach;
  const inSight = (a, b = a) =>
    overlaps(a.y, b.y, y, height / 2 / zoom + ROW) && overlaps(a.x, b.x, x, width / 2 / zoom + 300);
  const isNear = zoom > 0.4;
  const boxes = scene.boxes.filter((box) => inSight(box));
  const edges = scene.edges.filter(({from, to, via}) =>
    via ? inSight(from, to) : inSight(from) || inSight(to));
  $("scene").replaceChildren();
  fill($("scene"), {
    class: isNear ? "" : "far",
    transform: `translate(${width / 2} ${height / 2}) scale(${zoom}) translate(${-x} ${-y})`,
  }, [
    edges.map((edge) => svg("path", {d: edge.path ??= edgePath(edge), class: classes({
      edge: true, removed: edge.isRemoved, control: edge.isControl,
      selected: edge.from === scene.selected || edge.to === scene.selected})})),
    isNear && boxes.flatMap(drawLabels),
    boxes.map((box) => drawBox(box, isNear)),
  ]);
}

let pendingFrame;
function moveCamera(changes) {
  Object.assign(camera, changes);
  cancelAnimationFrame(pendingFrame);
  pendingFrame = requestAnimationFrame(draw);
}

const zoomBy = (factor) => moveCamera({zoom: Math.min(Math.max(camera.zoom * factor, 0.002), 3)});

// Shows all of the graph or, if that takes less than `leastZoom`, its top.
function fit(leastZoom = 0) {
  if (!scene.boxes.length) return;
  const extent = (low, high) => [scene.boxes.reduce((a, box) => Math.min(a, low(box)), Infinity),
                                 scene.boxes.reduce((a, box) => Math.max(a, high(box)), -Infinity)];
  const [left, right] = extent((box) => box.x - box.width, (box) => box.x + box.width);
  const [top, bottom] = extent((box) => box.y - 50, (box) => box.y + 80);
  const {width, height} = $("canvas").getBoundingClientRect();
  const zoom = Math.max(leastZoom, Math.min(1.15, width / (right - left), height / (bottom - top)));
  const first = scene.boxes.reduce((a, box) => (box.y < a.y ? box : a));
  moveCamera({zoom, x: (right - left) * zoom > width + 1 ? first.x : (left + right) / 2,
              y: Math.min((top + bottom) / 2, top + height / 2 / zoom)});
}

addEventListener("resize", draw);
$("canvas").addEventListener("pointermove", ({buttons, movementX, movementY}) => {
  if (buttons === 1 && (movementX || movementY))
    moveCamera({x: camera.x - movementX / camera.zoom, y: camera.y - movementY / camera.zoom});
});
$("canvas").addEventListener("wheel", (event) => {
  event.preventDefault();
  const {ctrlKey, deltaX, deltaY} = event;
  if (ctrlKey) zoomBy(Math.exp(-deltaY / 300));
  else moveCamera({x: camera.x + deltaX / camera.zoom, y: camera.y + deltaY / camera.zoom});
}, {passive: false});
