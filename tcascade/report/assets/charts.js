// Draws the charts that chart.py describes.
const CHART_WIDTH = 340, CHART_HEIGHT = 280, CHART_PADDING = 6;
const KEY_SHAPES = {points: "dot", line: "line", trace: "line", band: "band"};

function drawChart({x_axis: xAxis, y_axis: yAxis, series}) {
  const svg = createSvg(CHART_WIDTH, CHART_HEIGHT).attr("font-size", 11);
  const key = series.filter(({label}) => label).map(({label, color, kind}) => ({label, color, shape: KEY_SHAPES[kind], radius: 3}));
  const top = drawKey(svg.append("g").attr("transform", "translate(12,0)"), key, CHART_WIDTH - 12) + 8, bottom = CHART_HEIGHT - 40;
  const yScale = buildScale(yAxis, series.flatMap(({y, y_high}) => [...y, ...y_high ?? []]))
    .range([bottom - CHART_PADDING, top + CHART_PADDING]);
  const yTicks = chooseTicks(yScale, yAxis);
  const left = 28 + d3.max(yTicks, ({text}) => measureText(text, 11)), right = CHART_WIDTH - 16;
  const xScale = buildScale(xAxis, series.flatMap(({x}) => x)).range([left + CHART_PADDING, right - CHART_PADDING]);

  const appendGridLine = path => svg.append("path").attr("d", path).attr("stroke", RULE).attr("stroke-width", 0.7);
  const appendLabel = (text, x, y, anchor) => svg.append("text").attr("x", x).attr("y", y).attr("text-anchor", anchor).attr("fill", MUTED).text(text);
  for (const {value, text} of chooseTicks(xScale, xAxis)) {
    appendGridLine(`M${xScale(value)},${top}V${bottom}`);
    appendLabel(text, xScale(value), bottom + 14, "middle");
  }
  for (const {value, text} of yTicks) {
    appendGridLine(`M${left},${yScale(value)}H${right}`);
    appendLabel(text, left - 5, yScale(value) + 4, "end").attr("class", "y-tick");
  }
  appendLabel(xAxis.label, (left + right) / 2, bottom + 33, "middle").attr("class", "x-label");
  appendLabel(yAxis.label, -(top + bottom) / 2, 13, "middle").attr("class", "y-label").attr("transform", "rotate(-90)");
  for (const item of series) drawSeries(svg.append("g").attr("class", item.kind), item, xScale, yScale, xAxis, yAxis);
  return svg.node();
}

const isPlottable = (value, axis) => value !== null && (value > 0 || !axis.is_logarithmic);

function buildScale(axis, values) {
  let [min = 1, max = 1] = d3.extent(values.filter(value => isPlottable(value, axis)));
  if (min === max) [min, max] = min ? d3.sort([min / 2, 2 * max]) : [0, 1];
  // Clamping draws a band whose lower bound is 0 down to the end of a logarithmic axis.
  return (axis.is_logarithmic ? d3.scaleLog() : d3.scaleLinear()).domain([min, max]).clamp(true);
}

/** Between three and about six ticks of {value, text}, however small a part of a decade a logarithmic axis spans. */
function chooseTicks(scale, axis) {
  const [min, max] = scale.domain();
  const candidates = [4, 6, 10].map(count => d3.ticks(min, max, count));
  if (axis.is_logarithmic) {
    const exponents = d3.range(Math.floor(Math.log10(min)), Math.log10(max) + 1);
    candidates.unshift(...[[1], [1, 3], [1, 2, 5]].map(mantissas => exponents
      .flatMap(exponent => mantissas.map(mantissa => Number(`${mantissa}e${exponent}`)))
      .filter(value => value >= min && value <= max)));
  }
  const values = candidates.find(ticks => ticks.length >= 3) ?? [min, max], stride = Math.ceil(values.length / 6);
  const format = value => d3.format(value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e7) ? ".5~e" : ",.8~r")(value);
  return values.filter((_, index) => index % stride === 0).map(value => ({value, text: format(value)}));
}

function drawSeries(group, {kind, color, x, y, y_high: yHigh}, xScale, yScale, xAxis, yAxis) {
  const indices = d3.range(x.length), isDefined = index => isPlottable(x[index], xAxis) && isPlottable((yHigh ?? y)[index], yAxis);
  const getX = index => xScale(x[index]), getY = index => yScale(y[index]), getYHigh = index => yScale(yHigh[index]);
  if (kind === "points") {
    group.attr("fill", color).attr("opacity", x.length > 100 ? 0.6 : 1).selectAll("circle").data(indices.filter(isDefined))
      .join("circle").attr("cx", getX).attr("cy", getY).attr("r", x.length > 30 ? 1.7 : 2.4);
  } else if (kind === "whiskers") {
    group.append("path").attr("stroke", color).attr("stroke-width", 1.5).attr("opacity", 0.3)
      .attr("d", indices.filter(isDefined).map(index => `M${getX(index)},${getY(index)}V${getYHigh(index)}`).join(""));
  } else if (kind === "band") {
    group.append("path").attr("fill", color).attr("opacity", 0.25).attr("d", d3.area(getX, getY, getYHigh).defined(isDefined)(indices));
  } else {
    group.append("path").attr("fill", "none").attr("stroke", color).attr("stroke-width", kind === "trace" ? 0.9 : 2)
      .attr("stroke-linejoin", "round").attr("d", d3.line(getX, getY).defined(isDefined)(indices));
  }
}
