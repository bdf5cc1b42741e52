/** As tcascade's own files are written: an apostrophe goes before any text that a spreadsheet would run. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^'*[-=+@\t\r]/.test(value) && !/^-\d+(\.\d+)?$/.test(value) ? "'" + value : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(name, type, text) {
  const link = Object.assign(document.createElement("a"), {
    download: name.replace(/[^\p{L}\p{N}.]+/gu, "-"),
    href: URL.createObjectURL(new Blob([text], {type})),
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function saveTable(name, {columns, rows}) {
  save(`${name}.csv`, "text/csv", [columns, ...rows].map(row => row.map(csvCell).join(",") + "\n").join(""));
}

/** Figures carry their own light colours, so a copy needs nothing from the page. */
function saveFigure(name, svg) {
  const copy = svg.cloneNode(true);
  copy.style.background = "#fff";
  // XML has no way to write most control characters.
  save(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f]/g, " "));
}
