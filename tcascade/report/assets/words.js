// Names from the data only ever go through .text() and .attr(), so they stay text.
const byId = id => document.getElementById(id);
const whole = d3.format(",.0f");
const figure = value => value == null ? "" :
  d3.format(value >= 10 ? ",.0f" : value >= 1 ? ".1~f" : value >= 1e-4 || !value ? ".2~r" : ".1~e")(value);
/** An expected count, whose digits far below one mean nothing. */
const amount = value => value > 0 && value < 0.1 ? "<0.1" : figure(value);
const percent = value => value == null ? "" : value > 0.99 ? ">99%" : d3.format(".0%")(value);
const counted = (count, noun, format = whole) => `${format(count)} ${noun}${format(count) === "1" ? "" : "s"}`;
const formatMedianDelay = edge => edge.median_delay == null ? "" : figure(edge.median_delay * data.delayUnit.scale);
const shortened = (text, longest) => [...text].length > longest ? [...text].slice(0, longest - 1).join("") + "…" : text;

/** A link that opens a node in the network, or only its name if there is no network. */
function nodeLink(holder, node) {
  if (byId("network")) holder.append("a").attr("href", "#network").attr("data-node", node.name).text(node.name);
  else holder.append("span").text(node.name);
}

/** Each column has a `title`, and either the `text` of a row or a way to `fill` its cell. */
function fillTable(table, columns, rows) {
  table.selectChildren().remove();
  table.append("thead").append("tr").selectAll("th").data(columns).join("th")
    .attr("class", column => column.style).text(column => column.title);
  const body = table.append("tbody");
  for (const row of rows) {
    const line = body.append("tr");
    for (const {style, text, fill} of columns) {
      const cell = line.append("td").attr("class", style);
      if (fill) fill(cell, row);
      else cell.text(text(row));
    }
  }
}
