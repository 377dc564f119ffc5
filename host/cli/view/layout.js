// Lays a graph out in rows, from its inputs down. The page does this itself, and only for the graph
// on show: `dot` takes seconds for each pass of a large model.
const ROW = 96, HEIGHT = 40, GAP = 22, LANE = 4;
const LONGEST_LANE = 40;  // In rows. A longer edge is drawn only at its ends.

// Boxes have a `width`; edges run `from` one `to` another. Sets each box's `x` and `y`, and each
// edge's `via`: the points that it passes, or null if it is too long or closes a loop.
function layOut(boxes, edges) {
  for (const box of boxes) Object.assign(box, {x: 0, above: [], below: [], lane: []});
  const sorted = assignRows(boxes, edges);
  const rows = [];
  const place = (box) => (rows[box.row] ??= []).push(box);
  const link = (upper, lower) => (upper.below.push(lower), lower.above.push(upper));
  sorted.forEach(place);

  // The edges that leave a box share one lane of points through the rows that they cross.
  for (const edge of edges) {
    const {from, to} = edge, crossed = to.row - from.row - 1;
    edge.via = null;
    if (crossed < 0 || crossed > LONGEST_LANE) continue;
    while (from.lane.length < crossed) {
      const last = from.lane.at(-1) ?? from;
      const point = {row: last.row + 1, width: LANE, x: 0, above: [], below: []};
      link(last, point);
      place(point);
      from.lane.push(point);
    }
    edge.via = from.lane.slice(0, crossed);
    link(edge.via.at(-1) ?? from, to);
  }

  const filled = rows.filter(Boolean);
  filled.forEach((row, index) => row.forEach((box) => (box.y = index * ROW)));
  for (let sweep = 0; sweep < 9; ++sweep) {
    const isDown = sweep % 2 === 0, settles = sweep > 4;
    for (const row of isDown ? filled : filled.toReversed()) {
      for (const box of row) {
        const near = settles ? box.above.concat(box.below) : isDown ? box.above : box.below;
        box.wish = near.length ? near.reduce((sum, {x}) => sum + x, 0) / near.length : box.x;
      }
      spread(row.sort((a, b) => a.wish - b.wish));
    }
  }
  for (const {lane} of boxes) straighten(lane, rows);
}

// Each box goes below its inputs, and then as far down as shortens more edges than it lengthens.
// Returns the boxes, producers first.
function assignRows(boxes, edges) {
  const links = new Map(boxes.map((box) => [box, {inputs: [], users: []}]));
  for (const {from, to, closesLoop} of edges) {
    if (closesLoop) continue;
    links.get(to).inputs.push(from);
    links.get(from).users.push(to);
  }
  // Without recursion, since a chain can be longer than the stack is deep.
  const sorted = [], seen = new Set();
  for (const box of boxes) box.row = 0;
  for (const start of boxes) {
    for (const path = seen.has(start) ? [] : [start]; path.length;) {
      const box = path.at(-1), {inputs} = links.get(box);
      seen.add(box);
      const next = inputs.find((input) => !seen.has(input));
      if (next) {
        path.push(next);
      } else {
        box.row = inputs.reduce((row, input) => Math.max(row, input.row + 1), 0);
        sorted.push(path.pop());
      }
    }
  }
  for (const box of sorted.toReversed()) {
    const {inputs, users} = links.get(box);
    if (users.length && users.length >= inputs.length)
      box.row = Math.max(box.row, users.reduce((top, {row}) => Math.min(top, row), Infinity) - 1);
  }
  return sorted;
}

// Puts each stretch of a lane on one line, for as long as there is a gap in all its rows.
function straighten(lane, rows) {
  for (let first = 0, end = 0; first < lane.length; first = end) {
    let left = -Infinity, right = Infinity;
    for (; end < lane.length; ++end) {
      const row = rows[lane[end].row], place = row.indexOf(lane[end]);
      const edge = (box, side) =>
        box ? box.x - side * (GAP + (box.width + LANE) / 2) : side * Infinity;
      const [low, high] = [edge(row[place - 1], -1), edge(row[place + 1], 1)];
      if (end > first && Math.max(left, low) > Math.min(right, high) + 0.5) break;
      [left, right] = [Math.max(left, low), Math.min(right, high)];
    }
    const x = Math.min(Math.max(lane[first].x, left), right);
    for (const point of lane.slice(first, end)) point.x = x;
  }
}

// Puts a row's boxes as near to their wishes as their order allows: those that would overlap form a
// block, which moves as one.
function spread(row) {
  const blocks = [];
  for (const box of row) {
    const width = box.width + GAP;
    let block = {left: box.wish - width / 2, width, count: 1};
    while (blocks.length && blocks.at(-1).left + blocks.at(-1).width > block.left) {
      const last = blocks.pop(), count = last.count + block.count;
      const left = (last.left * last.count + (block.left - last.width) * block.count) / count;
      block = {left, width: last.width + block.width, count};
    }
    blocks.push(block);
  }
  let index = 0;
  for (let {left, count} of blocks) {
    for (; count > 0; --count) {
      const box = row[index++];
      box.x = left + (box.width + GAP) / 2;
      left += box.width + GAP;
    }
  }
}
