// Users' names reach the page only as text nodes, never as markup.

const REACH = 12; // pixels from a dot, within which the pointer finds it
const ROWS_AT_ONCE = 40;
const MOST_LABELS = 60;

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const { root, names, folders, starts, views, palette } = content;
const points = byId("points").textContent;
const rows = [...names.keys()];
const hasFolders = new Set(folders).size > 1;
const hasPictures = points.length > 0;

const state = {
  view: views[0],
  colouring: hasFolders ? "folder" : "cluster",
  tab: "groups",
  group: null, // the name of the folder or cluster that is picked out
  chosen: null,
  hovered: null,
  camera: { ...FIRST_CAMERA },
};
let model; // finds a part of the plot by its name
let groups; // the rows of each folder or cluster, by its name
let colours; // of each row

// Small parts

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function button(onclick, isPressed, ...children) {
  return element("button", { onclick, ariaPressed: String(isPressed) }, ...children);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function caption(name, note) {
  const parts = name.split(/(?=\/)/).flatMap((part) => [element("wbr"), part]); // wraps at slashes
  return element("div", { className: "name" }, ...parts, element("small", {}, note));
}

function whereabouts(row) {
  return `${hasFolders ? `${folders[row]} · ` : ""}cluster ${state.view.clusters[row]}`;
}

/** Return a shape's picture, about `side` pixels wide, or a dot of its colour if it has none. */
function picture(row, side, camera = FIRST_CAMERA) {
  const cloud = decodeCloud(points, starts[row], starts[row + 1]);
  if (!cloud.length) {
    return element("span", { className: "swatch", style: `background: ${colours[row]}` });
  }
  const canvas = element("canvas", { className: "picture", width: 2 * side, height: 2 * side });
  canvas.redraw = () => drawCloud(canvas, cloud, colours[row], camera);
  canvas.redraw();
  return canvas;
}

// Groups and searches

function regroup() {
  const isByFolder = state.colouring === "folder";
  const keys = isByFolder ? folders : state.view.clusters;
  const order = isByFolder ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
  const sorted = [...Map.groupBy(rows, (row) => keys[row])].sort(([a], [b]) => order(a, b));
  groups = new Map(sorted.map(([key, members]) => [String(key), members]));
  colours = [];
  sorted.forEach(([, members], number) => {
    for (const row of members) colours[row] = palette[number % palette.length];
  });
}

/** Return a central member that lies among its own kind, as one with a wrong label does not. */
function middle(members) {
  const { x, y, neighbours } = state.view;
  const own = new Set(members);
  const byKin = Map.groupBy(members, (row) => neighbours[row].filter((n) => own.has(n)).length);
  const core = byKin.get(Math.max(...byKin.keys()));
  const median = (axis) => Float64Array.from(core, (row) => axis[row]).sort()[core.length >> 1];
  return nearest(core, median(x), median(y)).row;
}

function nearest(candidates, x, y) {
  let best = { row: null, distance: Infinity };
  for (const row of candidates) {
    const distance = Math.hypot(state.view.x[row] - x, state.view.y[row] - y);
    if (distance < best.distance) best = { row, distance };
  }
  return best;
}

/** Return the rows whose names hold the searched text, or null if there is none. */
function matches() {
  const text = byId("search").value.trim();
  if (!text) return null;
  const wanted = text.slice(text.startsWith(root) ? root.length : 0).toLowerCase();
  return rows.filter((row) => names[row].toLowerCase().includes(wanted));
}

// The plot

function fill(layer, shown, columns) {
  const all = { x: (row) => state.view.x[row], y: (row) => state.view.y[row], ...columns };
  const entries = Object.entries(all).map(([name, value]) => [name, shown.map(value)]);
  model(layer).data = Object.fromEntries(entries);
}

const dotSize = Math.max(4, Math.min(12, 250 / Math.sqrt(rows.length)));

function showDots() {
  const picked = matches() ?? groups.get(state.group);
  const bright = new Set(picked ?? rows);
  fill("shapes", [...rows.filter((row) => !bright.has(row)), ...bright], {
    colour: (row) => (bright.has(row) ? colours[row] : "#c6ccd5"),
    alpha: (row) => (bright.has(row) ? 0.85 : 0.35),
    size: (row) => (picked && bright.has(row) ? dotSize + 3 : dotSize),
  });
  const labelled = groups.size <= MOST_LABELS && !picked ? [...groups] : [];
  fill("labels", labelled.map(([, members]) => middle(members)), {
    text: (_, number) => labelled[number][0],
  });
}

/** The plot calls this on each move and click. */
function onPointer({ event_name: kind, x, y, sx, sy }) {
  if (!model) return;
  const { x_range: range, inner_width: width } = model("plot");
  const found = nearest(rows, x, y);
  const isNear = (found.distance * width) / (range.end - range.start) < REACH;
  const row = isNear && kind !== "mouseleave" ? found.row : null;
  const tip = byId("tip");
  tip.hidden = row === null;
  if (row !== null) {
    if (kind === "tap") choose(row);
    if (row !== state.hovered) {
      tip.replaceChildren(picture(row, 164), caption(names[row], whereabouts(row)));
    }
    const beside = (at, size, room) =>
      at + REACH + size < room ? at + REACH : Math.max(0, at - REACH - size);
    tip.style.left = `${beside(sx, tip.offsetWidth, tip.parentNode.clientWidth)}px`;
    tip.style.top = `${beside(sy, tip.offsetHeight, tip.parentNode.clientHeight)}px`;
  }
  state.hovered = row;
}

// The chosen shape

function choose(row) {
  state.chosen = row;
  showChosen();
  for (const item of byId("list").children) {
    if ("row" in item) item.ariaPressed = String(item.row === row);
  }
}

/** Turn the chosen shape and its neighbours together. */
function makeTurnable(canvas) {
  const { camera } = state;
  canvas.onpointerdown = ({ pointerId }) => canvas.setPointerCapture(pointerId);
  canvas.onpointermove = ({ pointerId, movementX, movementY }) => {
    if (!canvas.hasPointerCapture(pointerId)) return;
    camera.turn += movementX / 100;
    camera.tilt += movementY / 100;
    for (const each of document.querySelectorAll("aside canvas")) each.redraw();
  };
}

function showChosen() {
  const { chosen, view, camera } = state;
  if (chosen === null) return;
  const large = picture(chosen, 328, camera);
  makeTurnable(large);
  const advice = large.redraw ? "drag to turn" : "no picture";
  byId("hint").hidden = true;
  byId("chosen").replaceChildren(
    large,
    element("h2", {}, names[chosen]),
    element("small", {}, `${whereabouts(chosen)} · ${advice}`),
  );
  const neighbours = view.neighbours[chosen];
  byId("neighbours").replaceChildren(
    element("h2", {}, "Nearest neighbours, with their similarity"),
    ...neighbours.map((row, rank) => {
      const note = view.similarities[chosen][rank].toFixed(2);
      return button(() => choose(row), false, picture(row, 104, camera), caption(names[row], note));
    }),
  );
  fill("links", neighbours, { x1: () => view.x[chosen], y1: () => view.y[chosen] });
  fill("rings", [chosen, ...neighbours], { size: (row) => dotSize + (row === chosen ? 10 : 2) });
}

// The lists

function shapeItem(row, note) {
  const parts = [picture(row, 56), caption(names[row], note)];
  return Object.assign(button(() => choose(row), row === state.chosen, ...parts), { row });
}

function groupItem([name, members]) {
  const isPicked = name === state.group;
  const title = state.colouring === "folder" ? name : `cluster ${name}`;
  const parts = [picture(middle(members), 56), caption(title, counted(members.length, "shape"))];
  const item = button(pick, isPicked, ...parts);
  function pick() {
    state.group = name === state.group ? null : name;
    for (const other of byId("list").children) other.ariaPressed = "false";
    item.ariaPressed = String(name === state.group);
    showDots();
  }
  return item;
}

/** Return what the list is about, its entries, and a function that shows one. */
function listing() {
  const { oddness, suspects } = state.view;
  const found = matches();
  if (found) {
    const about = `${counted(found.length, "shape")} found.`;
    return [about, found, (row) => shapeItem(row, whereabouts(row))];
  }
  if (state.tab === "odd") {
    return [
      "The shapes least like their nearest neighbours come first.",
      rows.toSorted((a, b) => oddness[b] - oddness[a]),
      (row) => shapeItem(row, `oddness ${oddness[row].toFixed(2)}`),
    ];
  }
  if (state.tab === "suspects") {
    return [
      `${counted(suspects.length, "shape")} with neighbours in another folder, the surest first.`,
      suspects,
      ([row, rival, votes, voters]) => shapeItem(row, `${votes} of ${voters} nearest in ${rival}`),
    ];
  }
  return ["Click one to pick it out on the map.", [...groups], groupItem];
}

function showList() {
  const [about, entries, item] = listing();
  const list = byId("list");
  byId("about").textContent = about;
  list.replaceChildren();
  list.scrollTop = 0;
  const more = element("button", { className: "more", onclick: extend }, "Show more");
  function extend() {
    more.remove();
    const shown = list.children.length;
    list.append(...entries.slice(shown, shown + ROWS_AT_ONCE).map((entry) => item(entry)));
    if (list.children.length < entries.length) list.append(more);
  }
  extend();
}

// The whole page

/** Show a button for each [title, value] of `state[key]`. */
function showChoice(id, key, options) {
  const buttons = options.map(([title, value]) => {
    const change = () => {
      if (key === "tab") byId("search").value = "";
      Object.assign(state, { [key]: value, group: null });
      show();
      if (key === "view") model("plot").reset.emit(); // the shapes have moved
    };
    return button(change, state[key] === value, title);
  });
  for (const old of byId(id).querySelectorAll("button")) old.remove();
  byId(id).append(...buttons);
  byId(id).hidden = options.length < 2;
}

function show() {
  regroup();
  const clusters = new Set(state.view.clusters);
  const counts = [counted(rows.length, "shape"), counted(clusters.size, "cluster")];
  const colourings = [["cluster", "cluster"]];
  const groupsTitle = state.colouring === "folder" ? "Folders" : "Clusters";
  const tabs = [[groupsTitle, "groups"], ["Oddest", "odd"]];
  if (hasFolders) {
    counts.push(counted(new Set(folders).size, "folder"));
    colourings.unshift(["folder", "folder"]);
    tabs.push(["Wrong folder?", "suspects"]);
  }
  if (!hasPictures) counts.push("no pictures, as the files were not found");
  byId("counts").textContent = counts.join(" · ");
  showChoice("views", "view", views.map((view) => [view.title, view]));
  showChoice("colourings", "colouring", colourings);
  showChoice("tabs", "tab", tabs);
  showDots();
  showList();
  showChosen();
}

Bokeh.embed.embed_item(content.plot, "plot").then(() => {
  model = (name) => Bokeh.documents[0].get_model_by_name(name);
  byId("search").oninput = () => {
    showDots();
    showList();
  };
  show();
});
