// Text reaches the page only through textContent and Vega, so it is never read as HTML.
const { exhibits, frames, pageRows } = JSON.parse(document.getElementById("content").textContent);

// A figure that is too wide for its box is laid out anew. What still doesn't fit shrinks to this
// share of its width, and then scrolls.
const SMALLEST = 0.72;
const NARROW_BOX = 600, NARROWEST_PANEL = 110, LETTER = 6.5;
// The option of a filter that keeps every row.
const ALL = -2;

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const read = ({ levels, values }, row) => (levels ? levels[values[row]] ?? null : values[row]);

// Calls show(rows, chosen) now and after each change. A selector offers what those before it leave.
function withSelectors(figure, exhibit, show) {
  const frame = frames[exhibit.frame] ?? { length: 0 };
  const selectors = [...exhibit.selectors, ...(exhibit.filters ?? [])].map(([label, key], place) => {
    const select = element("select", { name: label, onchange: update });
    const wrapper = element("label", { textContent: `${label} ` });
    wrapper.append(select);
    figure.querySelector(".selectors").append(wrapper);
    return { select, wrapper, column: frame.columns[key], optional: place >= exhibit.selectors.length };
  });

  function update() {
    let rows = Array.from({ length: frame.length }, (_, row) => row);
    const chosen = selectors.map(({ select, wrapper, column, optional }) => {
      const codes = [...new Set(rows.map((row) => column.values[row]))].sort((a, b) => a - b);
      const texts = codes.map((code) => String(column.levels?.[code] ?? code));
      if (optional) codes.unshift(ALL), texts.unshift("(all)");
      const position = Math.max(0, texts.indexOf(select.value));
      select.replaceChildren(...texts.map((text) => new Option(text, text)));
      select.selectedIndex = position;
      wrapper.hidden = !select.value || (optional && codes.length < 3);
      if (codes[position] !== ALL) rows = rows.filter((row) => column.values[row] === codes[position]);
      return select.value;
    });
    return show(rows, chosen);
  }
  return update();
}

// Calls visit(part) for every object in a specification, but not for its data.
function walk(part, visit) {
  if (!part || typeof part !== "object") return;
  if (!Array.isArray(part)) visit(part);
  for (const [key, inner] of Object.entries(part)) if (key !== "datasets") walk(inner, visit);
}

// Puts panels below each other, each with its own labels, and breaks titles and legends into lines.
function stack(spec, room) {
  const lines = (text, width) => text.match(new RegExp(`\\S.{0,${Math.floor(width / LETTER)}}(?= |$)|\\S+`, "g")) ?? text;
  walk(spec, (part) => {
    if (part.facet && !part.facet.row) {
      const { header, ...facet } = part.facet.column ?? part.facet;
      Object.assign(part, { facet, columns: 1, spacing: 16 });
      part.resolve = { ...part.resolve, axis: { ...part.resolve?.axis, x: "independent" } };
    }
    if (part.legend?.columns) part.legend.columns = 2;
    if (part.encoding && typeof part.encoding.x?.title === "string") part.encoding.x.title = lines(part.encoding.x.title, room / 2);
    if (part.title?.text) part.title.text = [part.title.text].flat().flatMap((text) => lines(text, 0.8 * room));
    else if (typeof part.title === "string" && (part.layer || part.mark)) part.title = lines(part.title, 0.8 * room);
  });
  spec.config.legend = { ...spec.config.legend, columns: 2, labelLimit: room / 2 - 40 };
}

// Takes so many pixels from the width of the panels, as far as they have them to spare.
function narrow(spec, excess, columns) {
  walk(spec, (part) => {
    if (typeof part.width === "number") part.width = Math.max(Math.min(part.width, NARROWEST_PANEL), part.width - excess / columns);
  });
}

// A copy of the labels at the left stays in view while the rest scrolls.
function pinLabels(drawing, image) {
  const box = image.getBoundingClientRect();
  const labels = [...image.querySelectorAll(".role-axis-label")].map((group) => group.getBoundingClientRect());
  const edge = Math.min(...labels.filter(({ width, height }) => width && height).map(({ right }) => right)) - box.left + 3;
  if (box.width <= drawing.parentElement.clientWidth + 1 || edge > 0.6 * drawing.parentElement.clientWidth) return;
  const [pinned, copy] = [element("div", { className: "pinned", ariaHidden: "true" }), image.cloneNode(true)];
  for (const part of copy.querySelectorAll(".role-mark")) part.remove();
  Object.assign(pinned.style, { width: `${edge}px`, marginTop: `${-box.height}px` });
  drawing.style.width = `${box.width}px`;
  pinned.append(copy);
  drawing.append(pinned);
}

function chart(figure, exhibit) {
  const columns = Object.entries(frames[exhibit.frame]?.columns ?? {});
  const record = (row) => Object.fromEntries(columns.map(([key, column]) => [key, read(column, row)]));
  let drawn;

  async function draw(rows, chosen) {
    const fill = (_, value) => (typeof value === "string" && value[0] === "\0" ? chosen[value.slice(1)] ?? value : value);
    const spec = JSON.parse(JSON.stringify(exhibit.spec), fill);
    spec.datasets = { ...spec.datasets, rows: rows.map(record) };
    const drawing = figure.querySelector(".drawing");
    const room = drawing.parentElement.clientWidth;
    let result, image;
    const excess = async () => {
      result?.finalize();
      drawing.style.width = "";
      result = await vegaEmbed(drawing, structuredClone(spec), { renderer: "svg", actions: false });
      image = drawing.querySelector("svg");
      return image.getAttribute("width") - room;
    };
    if ((await excess()) > 0 && room < NARROW_BOX) {
      stack(spec, room);
      const columns = new Set(spec.datasets.rows.map((row) => row[spec.facet?.column?.field])).size || 1;
      for (let tries = 0, over; (over = await excess()) > 0 && tries < 2; tries++) narrow(spec, over + 2, columns);
    }
    image.style.minWidth = `${SMALLEST * image.getAttribute("width")}px`;
    pinLabels(drawing, image);
    return result;
  }

  return withSelectors(figure, exhibit, (rows, chosen) => {
    drawn = Promise.resolve(drawn).then((previous) => (previous?.finalize(), draw(rows, chosen)));
    return drawn;
  });
}

function table(figure, exhibit) {
  const frame = frames[exhibit.frame];
  const headings = [...figure.querySelectorAll("th")];
  const [previous, place, next] = figure.querySelector(".pager").children;
  let rows, start, order;

  function show(first) {
    start = first;
    const lines = rows.slice(start, start + pageRows).map((row) => {
      const line = element("tr");
      for (const { key, numeric } of exhibit.columns) {
        const text = read(frame.columns[key], row) ?? "";
        line.append(element("td", { textContent: text, className: numeric ? "number" : text.length > 24 ? "long" : "short" }));
      }
      return line;
    });
    figure.querySelector("tbody").replaceChildren(...lines);
    place.textContent = `Rows ${start + 1} to ${start + lines.length} of ${rows.length.toLocaleString("en")}`;
    place.parentElement.hidden = rows.length <= pageRows;
    previous.disabled = start === 0;
    next.disabled = start + pageRows >= rows.length;
  }

  function sort() {
    if (order) rows.sort(order);
    show(0);
  }

  headings.forEach((heading, position) => {
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const { key, numeric } = exhibit.columns[position];
      order = comparison(frame.columns[key], numeric, sign);
      sort();
    };
  });
  previous.onclick = () => show(start - pageRows);
  next.onclick = () => show(start + pageRows);
  withSelectors(figure, exhibit, (kept) => ((rows = kept), sort()));
}

// Empty cells come last in either direction.
function comparison({ levels, values, ordered }, numeric, sign) {
  const number = (text) => parseFloat(text.replace("−", "-").replace(/[,<>]/g, "")) - (text[0] === "<" ? 1e-12 : 0);
  const collator = new Intl.Collator("en", { numeric: true });
  return (first, second) => {
    const [a, b] = [levels[values[first]], levels[values[second]]];
    if (!a || !b) return !a - !b;
    if (numeric) return sign * (number(a) - number(b));
    return sign * (ordered ? values[first] - values[second] : collator.compare(a, b));
  };
}

for (const figure of document.querySelectorAll("figure")) {
  const exhibit = exhibits[figure.dataset.name];
  const box = figure.querySelector(".scroll");
  new ResizeObserver(() => figure.classList.toggle("overflowing", box.scrollWidth > box.clientWidth + 1)).observe(box);
  try {
    await (exhibit.spec ? chart : table)(figure, exhibit);
  } catch (error) {
    figure.prepend(element("p", { className: "notice", textContent: `This could not be drawn: ${error.message}` }));
    console.error(error);
  }
}
document.body.dataset.ready = "true";
