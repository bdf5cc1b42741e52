// Draws the charts that row_charts.py describes, and the rankings.
const ROW_HEIGHT = 22, ROW_AXIS_WIDTH = 320;

/** A dot at `value` and a bar from `low` to `high`, which are fractions that `getX` converts to coordinates. */
function drawInterval(svg, {color, value, low, high}, y, getX) {
  const appendLine = (from, to) => svg.append("line").attr("x1", getX(from)).attr("x2", getX(to)).attr("y1", y).attr("y2", y);
  appendLine(0, 1).attr("stroke", RULE);
  appendLine(low, high).attr("stroke", color).attr("stroke-width", 8).attr("opacity", 0.35);
  svg.append("circle").attr("cx", getX(value)).attr("cy", y).attr("r", 4.5).attr("fill", color);
}

function drawRowChart({title, description, rows, key = {}, reference = null}) {
  const labels = rows.map(row => shortened(row.label, 60));
  const measureWidest = texts => d3.max(texts, text => measureText(text, 12)) ?? 0;
  const left = measureWidest(labels) + FIGURE_MARGIN + 14, getX = fraction => left + ROW_AXIS_WIDTH * fraction;
  const svg = createSvg(getX(1) + 14 + measureWidest(rows.map(row => row.text)) + FIGURE_MARGIN, ROW_HEIGHT * rows.length);
  if (reference !== null) svg.append("path").attr("d", `M${getX(reference)},0V${ROW_HEIGHT * rows.length}`).attr("stroke", INK);
  rows.forEach((row, index) => {
    const y = ROW_HEIGHT * (index + 0.5);
    svg.append("text").attr("x", left - 14).attr("y", y + 4).attr("text-anchor", "end").text(labels[index]);
    drawInterval(svg, row, y, getX);
    svg.append("text").attr("x", getX(1) + 14).attr("y", y + 4).text(row.text);
  });
  return frameFigure(svg.node(), {title, description, key: Object.entries(key).map(([label, color]) => ({label, color}))});
}
