// A table that the reader can sort. Each figure carries its exact value in `data-value`.

const PAGE_ROWS = 50;

// Empty figures come last in either direction.
const inOrder = ({ column, descending }) => (a, b) => {
  const [x, y] = [a[column], b[column]];
  if (x == null || y == null) return (x == null) - (y == null);
  const order = typeof x === "number" ? x - y : x.localeCompare(y, "en", { numeric: true });
  return descending ? -order : order;
};

// `sorting` is the state of the table that `show` draws in `section`.
function tableHeading(column, sorting, show, section) {
  const sorted = sorting.column === column.name;
  const sort = () => {
    Object.assign(sorting, { column: column.name, descending: sorted && !sorting.descending });
    show();
    $(`${section} [aria-sort] button`).focus({ preventScroll: true });
  };
  const direction = sorted ? (sorting.descending ? "descending" : "ascending") : null;
  return element("th", { scope: "col", class: column.class, "aria-sort": direction }, button(column.title, sort));
}

// The first rows, and a note that offers more. `titles` gives a row's tooltips, by column.
function showRows(section, sorting, show, { rows, columns, titles, noun, remark }) {
  const heading = (column) => tableHeading(column, sorting, show, section);
  const line = (row) => element("tr", { "data-cell": row.cell_id }, columns.map(({ name, ...column }) =>
    element("td", { class: column.class, "data-column": name, "data-value": row[name] ?? "", title: titles(row)[name] },
      column.show(row))));
  $(`${section} .scroll`).replaceChildren(element("table", {},
    element("thead", {}, element("tr", {}, columns.map(heading))),
    element("tbody", {}, rows.slice(0, sorting.limit).map(line))));
  const more = () => {
    sorting.limit *= 5;
    const known = $(`${section} tbody`).rows.length;
    show();
    // The keyboard goes on at the first new row.
    Object.assign($(`${section} tbody`).rows[known], { tabIndex: -1 }).focus({ preventScroll: true });
  };
  $(`${section} > .note`).replaceChildren(element("span", {},
    `${count(Math.min(sorting.limit, rows.length))} of ${counted(rows.length, noun)}. `, remark,
    rows.length > sorting.limit && button("Show more", more, { class: "more" })));
}
