// The default does not depend on the window's width, so that a shared address draws the same edges everywhere.
const DEFAULT_DRAWN_COUNT = 250, MAX_DRAWN_COUNT = 1500, MAX_SELECTED_DRAWN_COUNT = 80;
const TABLE_ROW_COUNT = 10, SPARSE_EDGE_COUNT = 30;

const getDefaultDrawnCount = view => Math.round(Math.min(Math.max(2.5 * view.nodes.length, 100), DEFAULT_DRAWN_COUNT));

/** The network's section: its controls, its drawing and its tables. */
class Explorer {
  constructor(address, overallView, getFileName) {
    const navigate = (changes, replace) => address.navigate({section: "network", ...changes}, {replace});
    this.getFileName = getFileName;
    this.details = new Details();
    this.search = new Search(overallView, (node, replace) => navigate({node}, replace));
    this.graph = new Graph(byId("graph"), {
      referenceEdges: overallView.likely(null).slice(0, getDefaultDrawnCount(overallView)),
      onSelect: node => navigate({node: node?.name ?? null}),
      onZoom: zoom => address.update({section: "network", zoom}),
    });
    const [probability, count] = ["probability", "count"].map(byId);
    probability.oninput = count.oninput = () => this.showSliderValues();
    probability.onchange = () => navigate({probability: probability.value === probability.defaultValue ? null : probability.value});
    count.onchange = () => navigate({edges: count.value});
    byId("zoom-in").onclick = () => this.graph.zoomBy(1.5);
    byId("zoom-out").onclick = () => this.graph.zoomBy(1 / 1.5);
    byId("zoom-fit").onclick = () => this.graph.resetZoom();
  }

  /** Whether `text` is a usable value for the address key "probability", "edges" or "zoom". */
  isValid(key, text) {
    const slider = byId("probability"), value = Number(text);
    if (key === "probability") return !slider.parentNode.hidden && value >= Number(slider.min) && value <= Number(slider.max);
    return key === "edges" ? Number.isInteger(value) && value > 0 : Graph.parseZoom(text) !== null;
  }

  show(view, state) {
    const slider = byId("probability");
    slider.value = state.probability ?? slider.defaultValue;
    this.view = view;
    this.minProbability = state.probability == null ? null : Number(slider.value);
    this.filteredEdges = view.likely(this.minProbability);
    const edgeCount = this.filteredEdges.length;
    byId("count").max = Math.max(Math.min(edgeCount, MAX_DRAWN_COUNT), 1);
    byId("count").value = state.edges ?? getDefaultDrawnCount(view);
    this.showSliderValues();

    const name = this.search.show(state.node ?? "", view), selectedNode = view.named.get(name) ?? null;
    const selectedEdges = busiestFirst(this.filteredEdges.filter(edge => edge.source === selectedNode || edge.target === selectedNode));
    if (selectedNode) this.details.show(selectedNode, selectedEdges, view, this.getFileName);
    else if (name !== null) this.details.absent(name, view);
    else this.details.open(null);

    d3.selectAll("#network .drawing, #edges").attr("hidden", edgeCount ? null : "");
    d3.select("#empty").attr("hidden", edgeCount ? "" : null).text(this.describeEmptyNetwork());
    d3.select(".stage").classed("sparse", edgeCount <= SPARSE_EDGE_COUNT);
    if (!edgeCount) return this.graph.show([], null, [], null);
    const drawnEdges = this.filteredEdges.slice(0, byId("count").value);
    this.graph.show(drawnEdges, selectedNode, selectedEdges.slice(0, MAX_SELECTED_DRAWN_COUNT), state.zoom);
    byId("dashed-note").hidden = this.graph.edges.every(edge => edge.chosen);
    byId("status").textContent = this.describePicture(selectedNode, selectedEdges);
    this.showTable();
  }

  showSliderValues() {
    byId("probability").nextElementSibling.value = percent(Number(byId("probability").value));
    byId("count").nextElementSibling.value = whole(byId("count").value);
  }

  describeEmptyNetwork() {
    const {view, minProbability} = this, scope = view.name === null ? "" : ` in this ${view.kind}`;
    const reason = minProbability !== null ? `No edge${scope} has a probability of at least ${percent(minProbability)}.`
      : scope ? `No chosen edge carries a transmission${scope}.` : "The fit found no likely edge, so there is no network to draw.";
    return reason + (view.edges.length ? ` Lower the probability to see up to ${counted(view.edges.length, "less certain edge")}.` : "");
  }

  describePicture(selectedNode, selectedEdges) {
    const {view, graph, minProbability} = this, drawnCount = graph.edges.length;
    const totalCount = minProbability === null ? view.edgeCount : this.filteredEdges.length;
    const filter = minProbability === null ? "that the fit chose"
      : `with a probability of at least ${percent(minProbability)}${view.complete ? "" : " that this page holds"}`;
    const part = drawnCount < totalCount ? `the strongest part: ${whole(drawnCount)} of the ` : totalCount > 1 ? "all " : "the ";
    const selectedDrawnCount = graph.edges.filter(edge => edge.source === selectedNode || edge.target === selectedNode).length;
    return `The picture shows ${part}${counted(totalCount, "edge")} ${filter}.` +
      (selectedDrawnCount < selectedEdges.length ? ` It includes ${whole(selectedDrawnCount)} of the selected node's edges.` : "");
  }

  /** The picture as a standalone SVG element that names its view, filter, selection and zoom. */
  exportFigure() {
    const {view, graph} = this;
    return frameFigure(byId("graph"), {
      title: `The network${view.describeScope()}`,
      description: [
        view.hasTooFewTransmissions && view.describeShortage(),
        byId("status").textContent,
        graph.selectedNode && `The node “${graph.selectedNode.name}” is selected.`,
        graph.zoomText !== null && "The picture is zoomed or panned, so some edges may lie outside it.",
      ].filter(Boolean).join(" "),
      key: graph.listKeyEntries(),
    });
  }

  showTable() {
    const {view, filteredEdges} = this, hasColumn = column => view.edgeColumns.includes(column);
    const rows = busiestFirst(filteredEdges).slice(0, filteredEdges.length <= SPARSE_EDGE_COUNT ? SPARSE_EDGE_COUNT : TABLE_ROW_COUNT);
    fillTable(d3.select("#edges table"), [
      {title: "Influencer", style: "text", fill: (cell, edge) => nodeLink(cell, edge.source)},
      {title: "Follower", style: "text", fill: (cell, edge) => nodeLink(cell, edge.target)},
      {title: "Transmissions", text: edge => amount(edge.transmissions)},
      hasColumn("probability") && {title: "Probability", text: edge => percent(edge.probability)},
      hasColumn("rate") && {title: "Rate", style: hasColumn("probability") ? "optional" : null, text: edge => figure(edge.rate)},
      hasColumn("rate_low") && {title: "90% interval of the rate", style: "interval optional",
        text: edge => `${figure(edge.rate_low)} to ${figure(edge.rate_high)}`},
      hasColumn("median_delay") && {title: `Median delay (${data.delayUnit.name}s)`, style: "optional", text: formatMedianDelay},
    ].filter(Boolean), rows);
    const omittedCount = view.edgeCount - view.likely(null).length;
    d3.select("#edges .note span").text(
      (rows.length < filteredEdges.length ? `The table shows ${rows.length} edges, and the CSV has ${whole(filteredEdges.length)}.` : "") +
      (omittedCount ? ` This page leaves out ${counted(omittedCount, "chosen edge")}; see ${view.whereElse("edges")}.` : ""));
  }
}
