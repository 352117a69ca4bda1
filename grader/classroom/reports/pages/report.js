// Draws the students from the page's data. Whatever they wrote goes in as text, never as HTML.
"use strict";
const byId = (id) => document.getElementById(id);
const { lessons, students, texts, lists } = JSON.parse(byId("data").textContent);
const ROWS_AT_ONCE = 100; // laying out thousands would take seconds
const WAITING = ["held", "not graded", "not placed"];
const alphabet = new Intl.Collator(undefined, { numeric: true });

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}
const link = (href, text, title = "") => make("a", { href, title }, text);
const quiet = (...children) => make("span", { className: "quiet" }, ...children);
const figure = (...children) => make("td", { className: "figure" }, ...children);
const breakable = (text) => text.split(/(?<=_)/).flatMap((part) => [part, make("wbr")]);
const plain = (text) => text.normalize("NFKD").replace(/[\p{M}'’]/gu, "").toLowerCase();
const share = ({ total }) => (total && total[1] ? total[0] / total[1] : undefined);

function markOf(entry) {
  if (entry.counts === "marked") return String(entry.mark);
  return make("span", { className: WAITING.includes(entry.counts) ? "waits" : "quiet" }, entry.counts);
}

function totalOf(student) {
  if (!student.total) return [make("span", { className: "waits" }, "no total yet")];
  const percent = share(student) === undefined ? "" : ` ${Math.round(100 * share(student))}%`;
  return [`${student.total[0]} of ${student.total[1]}`, quiet(percent)];
}

// The table of everyone.

const columns = [
  { title: "Student", value: (student) => student.name },
  { title: "Total", value: share, under: "by percentage" },
  ...lessons.map(({ name, points }, number) => ({
    title: name,
    under: `of ${points}`,
    value: (student) => student.lessons[number].mark,
    lesson: name,
  })),
];
const table = byId("marks");
let order = { column: columns[0], sign: 1 };
let listed = students;
let matching = [];
let sought;

function rowOf(student) {
  const name = link(`#student/${encodeURIComponent(student.id)}`, student.name);
  const marks = student.lessons.map((entry) =>
    figure(
      entry.feedback ? link(entry.feedback, markOf(entry), "Feedback") : markOf(entry),
      entry.arranged && entry.counts !== "excused" && "*",
      entry.late && quiet(" late"),
      entry.notebooks && quiet(" ", link(entry.notebooks[0], "nb", "Notebook")),
    ),
  );
  const id = student.name !== student.id && quiet(" ", student.id);
  return make("tr", {}, make("th", { scope: "row" }, name, id), figure(...totalOf(student)), ...marks);
}

function searchText(student) {
  const states = student.lessons.flatMap(({ counts, late, remarks = [] }) => [
    counts,
    late && "late",
    ...remarks.map((number) => texts[number].match(/^(extended|overridden)/)?.[0]),
  ]);
  return (student.found ??= [plain(`${student.name} ${student.id} ${student.email}`), states]);
}

function matches(student, query) {
  const [who, states] = searchText(student);
  return states.includes(query) || query.split(/[\s,]+/).every((word) => who.includes(word));
}

// Those with no mark come last either way.
function compare(one, other) {
  const [a, b] = [one, other].map(order.column.value);
  if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
  return order.sign * (typeof a === "string" ? alphabet.compare(a, b) : a - b);
}

function showMore() {
  const drawn = table.tBodies[0].rows.length;
  table.tBodies[0].append(...matching.slice(drawn, drawn + ROWS_AT_ONCE).map(rowOf));
  byId("more").hidden = drawn + ROWS_AT_ONCE >= matching.length;
}

function drawTable() {
  const query = plain(byId("search").value).trim();
  matching = listed.filter((student) => !query || matches(student, query)).sort(compare);
  byId("count").textContent = `${matching.length} of ${students.length}`;
  for (const column of columns) {
    const direction = order.sign > 0 ? "ascending" : "descending";
    column.heading.setAttribute("aria-sort", column === order.column ? direction : "none");
  }
  table.tBodies[0].replaceChildren();
  showMore();
}

for (const column of columns) {
  const onclick = () => {
    order = { column, sign: column === order.column ? -order.sign : 1 };
    drawTable();
  };
  const button = make("button", { onclick, title: "Sort" }, ...breakable(column.title));
  const under = column.lesson
    ? link(`#lesson/${encodeURIComponent(column.lesson)}`, column.under, "How the class did")
    : column.under;
  const className = column.under ? "figure" : "";
  column.heading = make("th", { className, scope: "col" }, button, under && make("div", {}, quiet(under)));
}
table.tHead.append(make("tr", {}, ...columns.map((column) => column.heading)));
byId("search").oninput = drawTable;
byId("more").onclick = showMore;
// A phone shows no scroll bar.
const widths = new ResizeObserver(() => {
  byId("sideways").hidden = table.offsetWidth <= table.parentElement.clientWidth + 1;
});
for (const element of [table, table.parentElement]) widths.observe(element);
const nearTheEnd = new IntersectionObserver(([seen]) => seen.isIntersecting && showMore(), { rootMargin: "600px" });
nearTheEnd.observe(byId("more"));
addEventListener("beforeprint", () => {
  while (!byId("more").hidden) showMore();
});

// One student's term.

function lessonOf(entry, number) {
  const { name, points } = lessons[number];
  const fileName = (href) => (href.endsWith("/") ? "Their files" : unescaped(href.split("/").pop()));
  const links = (entry.notebooks ?? []).map((href) => link(href, fileName(href)));
  if (entry.feedback) links.unshift(link(entry.feedback, "Feedback"));
  const said = (kind) => (entry[kind] ?? []).map((text) => texts[text]);
  const lines = [...said("remarks"), entry.late, ...said("lost"), ...said("notes")].filter(Boolean);
  return make(
    "tr",
    {},
    make("td", {}, link(`#lesson/${encodeURIComponent(name)}`, name)),
    figure(make("strong", {}, markOf(entry)), entry.counts === "marked" && ` of ${points}`),
    make(
      "td",
      {},
      make("div", {}, ...links.flatMap((each, place) => [place > 0 && " · ", each])),
      make("ul", {}, ...lines.map((line) => make("li", {}, line))),
    ),
  );
}

function drawStudent(student) {
  byId("student").replaceChildren(
    make("h2", {}, student.name),
    make("p", { className: "quiet" }, [student.id, student.email].filter(Boolean).join(" · ")),
    make("p", {}, "Total: ", ...totalOf(student)),
    make("table", { className: "list stacks" }, make("tbody", {}, ...student.lessons.map(lessonOf))),
  );
}

// The address says what is shown, so that Back and bookmarks work.

function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function route() {
  const address = unescaped(location.hash.slice(1));
  const [, kind, which] = address.match(/^([^/]*)\/?(.*)$/s);
  const student = kind === "student" && students.find(({ id }) => id === which);
  const shown = student ? byId("student") : (kind.startsWith("lesson") && byId(address)) || byId("students");
  if (student) drawStudent(student);
  if (shown.id === "students") {
    const list = (kind === "list" && lists[Number(which)]) || null;
    if (list !== sought) {
      if (sought !== undefined) byId("search").value = "";
      sought = list;
      listed = list ? list[1].map((number) => students[number]) : students;
      byId("heading").textContent = list ? list[0] : "Students";
      drawTable();
    }
  }
  for (const section of document.querySelectorAll("section")) section.hidden = section !== shown;
  if (shown.id !== "students") scrollTo(0, 0);
}
addEventListener("hashchange", route);
route();
