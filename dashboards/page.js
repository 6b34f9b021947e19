// Text reaches the page only through textContent and Vega, so it is never read as HTML.
const { exhibits, frames, pageRows } = JSON.parse(document.getElementById("content").textContent);

// On a narrow screen a figure shrinks to this share of its width, and then scrolls.
const SMALLEST = 0.72;

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const read = ({ levels, values }, row) => (levels ? levels[values[row]] ?? null : values[row]);

// Calls show(rows, chosen) now and after each change. A selector offers what those before it leave.
function withSelectors(figure, exhibit, show) {
  const frame = frames[exhibit.frame] ?? { length: 0 };
  const selectors = exhibit.selectors.map(([label, key]) => {
    const select = element("select", { name: label, onchange: update });
    const wrapper = element("label", { textContent: `${label} ` });
    wrapper.append(select);
    figure.querySelector(".selectors").append(wrapper);
    return { select, wrapper, column: frame.columns[key] };
  });

  function update() {
    let rows = Array.from({ length: frame.length }, (_, row) => row);
    const chosen = selectors.map(({ select, wrapper, column }) => {
      const codes = [...new Set(rows.map((row) => column.values[row]))].sort((a, b) => a - b);
      const texts = codes.map((code) => String(column.levels?.[code] ?? code));
      const position = Math.max(0, texts.indexOf(select.value));
      select.replaceChildren(...texts.map((text) => new Option(text, text)));
      select.selectedIndex = position;
      wrapper.hidden = !select.value;
      rows = rows.filter((row) => column.values[row] === codes[position]);
      return select.value;
    });
    return show(rows, chosen);
  }
  return update();
}

function chart(figure, exhibit) {
  const columns = Object.entries(frames[exhibit.frame]?.columns ?? {});
  const record = (row) => Object.fromEntries(columns.map(([key, column]) => [key, read(column, row)]));
  let drawn;

  async function draw(rows, chosen) {
    const fill = (_, value) => (typeof value === "string" && value[0] === "\0" ? chosen[value.slice(1)] ?? value : value);
    const spec = JSON.parse(JSON.stringify(exhibit.spec), fill);
    spec.datasets = { ...spec.datasets, rows: rows.map(record) };
    const result = await vegaEmbed(figure.querySelector(".drawing"), spec, { renderer: "svg", actions: false });
    const image = figure.querySelector(".drawing svg");
    image.style.minWidth = `${SMALLEST * image.getAttribute("width")}px`;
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
