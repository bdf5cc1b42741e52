const FIGURE_MARGIN = 12, LINE_HEIGHT = 17;
const textContext = document.createElement("canvas").getContext("2d");

function measureText(text, fontSize) {
  textContext.font = `${fontSize}px ${FONT}`;
  return textContext.measureText(text).width;
}

function createSvg(width, height) {
  return d3.create("svg").attr("viewBox", [0, 0, width, height]).attr("width", width).attr("height", height)
    .attr("font-family", FONT).attr("font-size", 12).attr("fill", INK);
}

function wrapText(text, width, fontSize) {
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && measureText(`${lines.at(-1)} ${word}`, fontSize) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

/** Draw `entries` of {label, color, shape, radius} in rows of at most `width`, and return their total height. */
function drawKey(parent, entries, width) {
  let x = 0, y = 0;
  for (const {label, color, shape = "dot", radius = 4.5} of entries) {
    const symbolWidth = shape === "dot" ? 2 * radius : 18, entryWidth = symbolWidth + 5 + measureText(label, 11.5);
    if (x > 0 && x + entryWidth > width) [x, y] = [0, y + LINE_HEIGHT];
    const entry = parent.append("g").attr("transform", `translate(${x},${y + LINE_HEIGHT / 2})`);
    if (shape === "dot") entry.append("circle").attr("cx", radius).attr("r", radius).attr("fill", color);
    else {
      entry.append("path").attr("d", shape === "arrow" ? "M0,0H18M13,-3L18,0L13,3" : "M0,0H18").attr("fill", "none")
        .attr("stroke", color).attr("stroke-width", shape === "band" ? 10 : 1.8).attr("opacity", shape === "band" ? 0.25 : 1)
        .attr("stroke-dasharray", shape === "dashed" ? "4 3" : null);
    }
    entry.append("text").attr("x", symbolWidth + 5).attr("y", 4).attr("font-size", 11.5).attr("fill", MUTED).text(label);
    x += entryWidth + 14;
  }
  return entries.length ? y + LINE_HEIGHT : 0;
}

/** A standalone figure for download: `title`, `description`, a copy of the SVG element `content`, and `key`. */
function frameFigure(content, {title, description, key = []}) {
  const {width, height} = content.viewBox.baseVal, textWidth = width - 2 * FIGURE_MARGIN, svg = createSvg(width, 0);
  let y = 8;
  const appendLines = (text, fontSize, maxWidth) => {
    const group = svg.append("g").attr("font-size", fontSize);
    for (const line of wrapText(text, maxWidth, fontSize)) {
      group.append("text").attr("x", FIGURE_MARGIN).attr("y", y += LINE_HEIGHT).text(`${line} `);
    }
    return group;
  };
  appendLines(title, 15, 0.85 * textWidth).attr("font-weight", "bold");  // bold text is wider than it is measured
  appendLines(description, 12, textWidth).attr("fill", MUTED);
  svg.append(() => content.cloneNode(true)).attr("y", y += 8);
  y += height + 4;
  y += drawKey(svg.append("g").attr("transform", `translate(${FIGURE_MARGIN},${y})`), key, textWidth) + 8;
  return svg.attr("viewBox", [0, 0, width, y]).attr("height", y).node();
}
