// Building the page. Text goes in only as text nodes, so that no name or value is ever read as markup.

// element("p.small", {title: "…", onclick: …}, children…). The attributes are optional, and empty children are skipped.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (isKnown(value) && value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => isKnown(child) && child !== false));
  return node;
}

const TONES = new Map([
  ...["done", "completed"].map((state) => [state, "good"]),
  ...["running", "paused", "timeout", "requeued"].map((state) => [state, "warn"]),
  ...["failed", "oom"].map((state) => [state, "bad"]),
]);
const badge = (state) => element(`span.badge.${TONES.get(state) ?? ""}`, state);
const panels = (...cards) => element("div.panels", cards);

// Each column has a `title` and `cell(row)`, and may have a `kind`: "number" or "prose".
function table(columns, rows, heading = (column) => element(`th.${column.kind ?? ""}`, column.title)) {
  const cells = (row) => columns.map((column) => element(`td.${column.kind ?? ""}`, column.cell(row)));
  return element(
    "div.scroll",
    element(
      "table",
      element(
        "thead",
        element(
          "tr",
          columns.map((column) => heading(column)),
        ),
      ),
      element(
        "tbody",
        rows.map((row) => element("tr", cells(row))),
      ),
    ),
  );
}

const textColumn = (title, cell) => ({title, cell});
const proseColumn = (title, cell) => ({title, cell, kind: "prose"});
const numberColumn = (title, cell) => ({title, cell, kind: "number"});

// `options` are pairs of a text and a value.
function choice(label, options, onChange, chosen = options[0][1]) {
  const select = element(
    "select",
    {name: label, onchange: () => onChange(options[select.selectedIndex][1])},
    options.map(([text, value]) => element("option", {selected: value === chosen}, shortened(text, 90))),
  );
  return element("label", {hidden: options.length < 2}, label, select);
}

// Shows `draw(part)` for `size` of the items at a time.
function paged(items, size, noun, draw) {
  const [view, pager] = [element("div.paged"), element("div.controls.pager")];
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  let shown = 0;
  const show = (page) => {
    shown = page;
    const focused = [...pager.children].indexOf(document.activeElement);
    const part = items.slice(page * size, (page + 1) * size);
    // A button that is really disabled would lose the focus.
    const button = (text, to) =>
      element(
        "button",
        to === page || to < 0 || to > last ? {"aria-disabled": true} : {onclick: () => show(to)},
        text,
      );
    const range = last > 0 ? `${figure(page * size + 1)} to ${figure(page * size + part.length)} of ` : "";
    fill(view, draw(part));
    fill(
      pager,
      element("span", {role: "status"}, range + counted(items.length, noun)),
      last > 0 && [
        button("First", 0),
        button("Previous", page - 1),
        button("Next", page + 1),
        button("Last", last),
      ],
    );
    pager.children[focused]?.focus();
  };
  view.setPrinting = (isPrinting) => (isPrinting ? fill(view, draw(items)) : show(shown));
  show(0);
  return [view, pager];
}

const tip = document.getElementById("tip");
for (const name of ["wheel", "touchstart"])
  addEventListener(name, () => (tip.hidden = true), {passive: true});

// Shows `lines()` while the pointer or the keyboard is on the node.
function withTip(node, lines) {
  const show = () => {
    fill(tip, lines().join("\n")).hidden = false;
    const [place, size] = [node.getBoundingClientRect(), tip.getBoundingClientRect()];
    const left = Math.min(place.left + (place.width - size.width) / 2, innerWidth - size.width - 20);
    const above = place.top - size.height - 6;
    tip.style.left = `${Math.max(4, left)}px`;
    tip.style.top = `${above > 0 ? above : place.bottom + 6}px`;
  };
  // A finger never leaves, so its tip would stay.
  node.onpointerenter = ({pointerType}) => pointerType === "touch" || show();
  node.onfocus = () => node.matches(":focus-visible") && show();
  node.onpointerleave = node.onblur = () => (tip.hidden = true);
  return node;
}
