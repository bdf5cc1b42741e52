const ROLES = [FOLLOWS, "#b9b4b8", LEADS], ARROW = 7, LEGEND = 26, STEP = 60;
const ROLE_KEY = ["mostly follows", "balanced", "mostly leads"].map((label, index) => ({label, color: ROLES[index]}));
const ZOOM_RANGE = [0.5, 30];

const areSameEdges = (first, second) => first.length === second.length && first.every((edge, index) => edge === second[index]);

/**
 * A zoomable drawing of nodes and edges. Zooming moves things apart, and leaves their sizes alone.
 * Its looks are set by attributes, so that a downloaded copy looks the same.
 */
class Graph {
  /** Every layout starts from that of `referenceEdges`. `onZoom` receives the zoom as text, or null for the whole picture. */
  constructor(svg, {referenceEdges, onSelect, onZoom}) {
    Object.assign(this, {referenceEdges, onSelect, onZoom});
    this.svg = d3.select(svg).attr("font-family", FONT).attr("font-size", 11.5);
    this.nodes = this.edges = [];
    this.selectedNode = this.hovered = this.zoomText = null;
    this.svg.append("defs").selectAll("marker").data([MUTED, LEADS, FOLLOWS]).join("marker")
      .attr("id", colour => `arrow-${colour.slice(1)}`).attr("viewBox", "0 -4 8 8").attr("refX", 1).attr("orient", "auto")
      .attr("markerUnits", "userSpaceOnUse").attr("markerWidth", ARROW).attr("markerHeight", ARROW)
      .append("path").attr("d", "M0,-3.5L8,0L0,3.5").attr("fill", String);
    this.edgeLayer = this.svg.append("g").attr("fill", "none");
    this.nodeLayer = this.svg.append("g");
    this.labelLayer = this.svg.append("g").attr("class", "labels").attr("fill", INK).attr("text-anchor", "middle")
      .attr("stroke", WHITE).attr("stroke-width", 3).attr("stroke-linejoin", "round").attr("paint-order", "stroke");
    this.legend = this.svg.append("g");
    this.legend.append("rect").attr("width", 330).attr("height", LEGEND).attr("fill", WHITE).attr("opacity", 0.85);
    drawKey(this.legend.append("g").attr("transform", `translate(${FIGURE_MARGIN},4)`), ROLE_KEY, Infinity);
    this.zoom = d3.zoom().scaleExtent(ZOOM_RANGE).filter(Graph.isZoomGesture)
      .wheelDelta(event => -Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY) / 50, 0.4))
      .on("zoom", event => this.handleZoom(event.transform));
    this.svg.call(this.zoom).on("dblclick.zoom", null)
      .on("click", event => this.handleClick(event, null)).on("keydown", event => this.press(event));
    new ResizeObserver(() => this.applyZoom(this.zoomText)).observe(svg.parentNode);
  }

  /** The wheel alone and a single finger scroll the page. */
  static isZoomGesture(event) {
    if (event.type === "wheel") return event.ctrlKey || event.metaKey;
    return event.type === "touchstart" ? event.touches.length > 1 : !event.button;
  }

  /** Parse "scale_x_y", where x and y are the viewport's center as fractions of the whole picture. Null if invalid. */
  static parseZoom(text) {
    const numbers = text.split("_").map(part => part.trim() ? Number(part) : NaN), [scale, x, y] = numbers;
    const isValid = numbers.length === 3 && scale >= ZOOM_RANGE[0] && scale <= ZOOM_RANGE[1] && Math.abs(x) + Math.abs(y) < 1000;
    return isValid ? {scale, x, y} : null;
  }

  /** Edges refer to their node objects. Adding `selectedNode` and its `extraEdges` moves nothing else. */
  show(edges, selectedNode, extraEdges, zoomText) {
    if (!this.baseEdges || !areSameEdges(edges, this.baseEdges)) {
      this.referenceLayout ??= computeLayout(this.referenceEdges, new Map());
      this.baseLayout = areSameEdges(edges, this.referenceEdges) ? this.referenceLayout : computeLayout(edges, this.referenceLayout);
      this.baseEdges = edges;
    }
    this.layout = selectedNode ? extendLayout(this.baseLayout, edges, selectedNode, extraEdges) : this.baseLayout;
    [this.selectedNode, this.hovered] = [selectedNode, null];
    this.edges = [...new Set([...edges, ...extraEdges])];
    this.nodes = sortByGiven(new Set([...listEndpoints(this.edges), ...selectedNode ? [selectedNode] : []]));
    this.draw();
    this.applyZoom(zoomText);
  }

  /** The second click of a double click is ignored, because the first may have drawn other nodes under the pointer. */
  handleClick(event, node) {
    event.stopPropagation();
    if (event.detail < 2) this.onSelect(node);
  }

  /** Set the zoom from its text form, with no call of `onZoom`. */
  applyZoom(zoomText) {
    const {clientWidth: width, clientHeight: height} = this.svg.node().parentNode;
    const {scale, x, y} = Graph.parseZoom(zoomText ?? "1_0.5_0.5");
    this.zoomText = zoomText;
    this.isApplyingZoom = true;
    this.svg.call(this.zoom.transform, new d3.ZoomTransform(scale, width * (0.5 - scale * x), height * (0.5 - scale * y)));
    this.isApplyingZoom = false;
  }

  handleZoom(transform) {
    this.updatePositions();
    if (this.isApplyingZoom) return;
    const {clientWidth: width, clientHeight: height} = this.svg.node().parentNode;
    const [x, y] = transform.invert([width / 2, height / 2]);
    const text = [transform.k, x / width, y / height].map(d3.format(".5~f")).join("_").replaceAll("−", "-");
    this.zoomText = text === "1_0.5_0.5" ? null : text;
    this.onZoom(this.zoomText);
  }

  /** Reset the zoom if it hides the selected node, or with no selection every node. */
  revealSelection() {
    const nodes = this.selectedNode ? [this.selectedNode] : this.nodes;
    if (this.zoomText !== null && nodes.length && !nodes.some(node => this.inView(node))) this.resetZoom();
  }

  /** What the sizes and arrows of the current picture mean. The nodes' colors have a key inside the picture. */
  listKeyEntries() {
    return [
      {label: "larger: causes more adoptions", color: MUTED, radius: 7},
      {label: "from influencer to follower; thicker: more transmissions", color: MUTED, shape: "arrow"},
      this.edges.some(edge => !edge.chosen) && {label: "doubtful edge, not chosen", color: MUTED, shape: "dashed"},
      this.selectedNode && {label: "from the selected node", color: LEADS, shape: "arrow"},
      this.selectedNode && {label: "to the selected node", color: FOLLOWS, shape: "arrow"},
    ].filter(Boolean);
  }

  draw() {
    const [least, most] = d3.extent(this.edges, edge => edge.transmissions ?? 0), range = [0.7 * least, most];
    const width = d3.scaleSqrt(range, [0.6, 2.8]).unknown(1);
    this.opacity = d3.scaleSqrt(range, [this.edges.length > 200 ? 0.25 : 0.4, 0.75]).unknown(0.5);
    const lead = node => node.given + node.received ? node.given / (node.given + node.received) - 0.5 : 0;
    const widest = Math.max(d3.quantile(this.nodes, 0.85, node => Math.abs(lead(node))) ?? 0, 0.05);
    const role = d3.scaleLinear([-widest, 0, widest], ROLES).clamp(true);
    this.paths = this.edgeLayer.selectAll("path").data(this.edges).join("path").attr("class", "edge")
      .attr("stroke-dasharray", edge => edge.chosen ? null : "4 3")
      .attr("stroke-width", edge => width(edge.transmissions));
    this.circles = this.nodeLayer.selectAll("circle").data(this.nodes).join("circle")
      .attr("class", "node").attr("fill", node => role(lead(node)))
      .on("click", (event, node) => this.handleClick(event, node))
      .on("pointerenter pointerleave", (event, node) => {
        this.hovered = event.type === "pointerenter" ? node : null;
        this.highlight();
      });
  }

  updatePositions() {
    const {clientWidth: width, clientHeight: height} = this.svg.node().parentNode;
    if (!this.paths || !width) return;
    this.size = {width, height: height - LEGEND};
    // With a viewBox, paper of any width gets the whole picture.
    this.svg.attr("viewBox", [0, 0, width, height]).attr("width", width).attr("height", height);
    this.legend.attr("transform", `translate(0,${height - LEGEND})`);
    const bounds = computeBounds(this.baseLayout), margin = Math.min(50, width / 14);
    const xScale = d3.scaleLinear(bounds.x, [margin, width - margin]), yScale = d3.scaleLinear(bounds.y, [32, this.size.height - 32]);
    const transform = d3.zoomTransform(this.svg.node()), getRadius = buildRadiusScale(listEndpoints(this.baseEdges), width);
    for (const node of this.nodes) {
      const {x, y} = this.layout.get(node.name);
      [node.left, node.top] = transform.apply([xScale(x), yScale(y)]);
      node.radius = getRadius(node);
    }
    this.circles.attr("cx", node => node.left).attr("cy", node => node.top).attr("r", node => node.radius);
    this.paths.attr("d", Graph.curve);
    this.highlight();
  }

  /** Bent a little, so that an edge and its reverse can both be seen. It stops short, and notes its arrowhead. */
  static curve(edge) {
    const {source, target} = edge, dx = target.left - source.left, dy = target.top - source.top;
    const bendX = source.left + dx / 2 - dy / 9, bendY = source.top + dy / 2 + dx / 9;
    const before = distance => {
      const part = Math.min(distance / (Math.hypot(target.left - bendX, target.top - bendY) || 1), 0.95);
      return [target.left + (bendX - target.left) * part, target.top + (bendY - target.top) * part];
    };
    const [x, y] = before(target.radius + ARROW - 2.5);
    edge.head = {x, y, across: ARROW / 2, up: ARROW / 2};
    return `M${source.left},${source.top}Q${bendX},${bendY} ${before(target.radius + ARROW)}`;
  }

  highlight() {
    const focus = [this.hovered, this.selectedNode].find(node => this.nodes.includes(node));
    const lit = edge => !focus || edge.source === focus || edge.target === focus, edges = this.edges.filter(lit);
    const near = new Set([focus, ...edges.flatMap(edge => [edge.source, edge.target])]);
    const colour = edge => edge.source === focus ? LEADS : edge.target === focus ? FOLLOWS : MUTED;
    this.paths.attr("stroke", colour).attr("marker-end", edge => `url(#arrow-${colour(edge).slice(1)})`)
      .attr("opacity", edge => !lit(edge) ? 0.1 : focus ? 0.85 : this.opacity(edge.transmissions));
    this.circles.attr("opacity", node => near.has(node) ? 1 : 0.15).classed("picked", node => node === this.selectedNode)
      .attr("stroke", node => node === this.selectedNode ? INK : WHITE).attr("stroke-width", node => node === this.selectedNode ? 2 : 1);
    const nodes = d3.sort(this.nodes.filter(node => near.has(node)), node => node !== focus);
    // A label may cover a tiny node, or the hubs of a crowded picture would have none.
    const discs = nodes.filter(node => nodes.length < 100 || node.radius > 4)
      .map(node => ({node, x: node.left, y: node.top, across: 0.8 * node.radius, up: 0.8 * node.radius}));
    const labels = placeLabels(nodes, [...edges.map(edge => edge.head), ...discs], this.size);
    this.labelLayer.selectAll("text").data(labels).join("text")
      .attr("x", label => label.x).attr("y", label => label.y + 4).text(label => label.text);
  }

  inView({left, top}) { return left > 15 && left < this.size.width - 15 && top > 15 && top < this.size.height - 15; }

  press(event) {
    const pan = (x, y) => () => {
      const step = STEP / d3.zoomTransform(this.svg.node()).k;
      this.svg.call(this.zoom.translateBy, x * step, y * step);
    };
    const zoomIn = () => this.zoomBy(1.5);
    const act = {
      ArrowLeft: pan(1, 0), ArrowRight: pan(-1, 0), ArrowUp: pan(0, 1), ArrowDown: pan(0, -1),
      "+": zoomIn, "=": zoomIn, "-": () => this.zoomBy(1 / 1.5), 0: () => this.resetZoom(), Escape: () => this.onSelect(null),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  /** Around the selected node, so that it stays in view. */
  zoomBy(factor) { this.svg.call(this.zoom.scaleBy, factor, this.selectedNode && [this.selectedNode.left, this.selectedNode.top]); }

  resetZoom() { this.svg.call(this.zoom.transform, d3.zoomIdentity); }
}
