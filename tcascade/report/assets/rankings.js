const RANKINGS = {
  given: {name: "leaders", title: "Leaders", measure: "Transmissions given", colour: LEADS, format: amount},
  sources: {name: "leaders", title: "Leaders", measure: "Cascades started", colour: LEADS, format: amount},
  received: {name: "followers", title: "Followers", measure: "Transmissions received", colour: FOLLOWS, format: amount},
  events: {name: "followers", title: "Followers", measure: "Cascades joined", colour: FOLLOWS, format: amount},
  earliness: {name: "early-adopters", title: "Early adopters", measure: "Earliness", colour: GREEN, format: percent},
};

/** The top nodes by one column, as a table on the page and as a figure to download. */
class Ranking {
  constructor(view, column) {
    Object.assign(this, RANKINGS[column], {view, column});
    this.nodes = view.rankings[column].map(at => view.nodes[at]);
    this.low = node => node[`${column}_low`] ?? node[column];
    this.high = node => node[`${column}_high`] ?? node[column];
    this.uncertain = this.nodes.some(node => this.format(this.high(node)) !== this.format(this.low(node)));
    this.interval = node => `${this.format(this.low(node))} to ${this.format(this.high(node))}`;
    this.most = column === "earliness" ? 1 : d3.max(this.nodes, node => Math.max(node[column], this.high(node)));
  }

  columns() {
    const {column} = this, has = name => this.view.nodeColumns.includes(name), leads = column === "given";
    const {view} = this;
    const rank = node => !view.isRanked(node) ? "unranked" : whole(node.rank) + (view.countTies(node) ? " (tied)" : "");
    const range = node => view.isRanked(node) && node.rank_low != null ? `${whole(node.rank_low)} to ${whole(node.rank_high)}` : "";
    return [
      {title: "Node", style: "text name", fill: nodeLink},
      // The bars are SVG, because browsers leave backgrounds out when they print.
      {title: "", style: "bar", fill: (cell, node) => drawInterval(cell.append("svg").attr("aria-hidden", true), this.buildRow(node), 7, x => `${100 * x}%`)},
      {title: this.measure, style: "value", text: node => this.format(node[column])},
      this.uncertain && {title: "90% interval", style: "interval", text: this.interval},
      leads && has("rank") && {title: "Rank", style: "rank", text: rank},
      leads && has("rank_low") && {title: "90% interval of the rank", style: "interval ranks", text: range},
      leads && has("earliness") && {title: "Earliness", style: "earliness", text: node => percent(node.earliness)},
      column === "earliness" && has("rank") && {title: "Rank by adoptions caused", style: "rank", text: rank},
    ].filter(Boolean);
  }

  /** The row of a row chart for `node`. */
  buildRow(node) {
    const [value, low, high] = [node[this.column], this.low(node), this.high(node)].map(number => number / this.most);
    const text = this.format(node[this.column]) + (this.uncertain ? ` (${this.interval(node)})` : "");
    return {label: node.name, text, color: this.colour, value, low, high};
  }

  show(holder, fileName) {
    const columns = this.columns();
    const card = holder.append("div").attr("class", `card ${this.name}`).classed("broad", columns.length > 4);
    const heading = card.append("div").attr("class", "heading");
    heading.append("h3").text(this.title);
    if (!this.nodes.length) return card.append("p").attr("class", "note").text(`No node has any ${this.measure.toLowerCase()}.`);
    const button = (kind, act) => heading.append("button").attr("class", "download").text(`↓ ${kind}`)
      .attr("aria-label", `Download the ${this.title.toLowerCase()} as ${kind}`).on("click", act);
    button("SVG", () => saveFigure(fileName(this.name), this.figure()));
    button("CSV", () => saveTable(fileName(this.name), this.view.nodeTable(this.nodes)));
    fillTable(card.append("table").attr("class", "numbers"), columns, this.nodes);
    if (this.column !== "earliness") return;
    card.append("p").attr("class", "note").text(
      "Earliness is the share of a cascade's other adopters that a node precedes, on average. A node can adopt early " +
      `without causing any adoptions. This list is limited to nodes in at least ${counted(this.view.regular, "cascade")}.`);
  }

  figure() {
    const {view} = this, shortage = view.hasTooFewTransmissions ? `${view.describeShortage()} ` : "";
    return drawRowChart({
      title: this.title + view.describeScope(),
      description: `${shortage}Dots show the ${this.measure.toLowerCase()}${this.uncertain ? ", and bars show 90% intervals" : ""}.`,
      rows: this.nodes.map(node => this.buildRow(node)),
    });
  }
}

function showRankings(view, fileName) {
  const holder = d3.select("#rankings"), held = view.nodes.length;
  holder.selectChildren().remove();
  const rankings = Object.keys(RANKINGS).filter(column => column in view.rankings).map(column => new Ranking(view, column));
  for (const ranking of rankings) ranking.show(holder, fileName);
  byId("interval-note").hidden = !rankings.some(ranking => ranking.uncertain);
  byId("unranked-note").hidden = !rankings.some(({column, nodes}) =>
    ["given", "earliness"].includes(column) && nodes.some(node => node.rank != null && !view.isRanked(node)));
  byId("no-leaders").hidden = !("given" in view.rankings) || view.edgeCount > 0;
  byId("node-count").textContent = held < view.nodeCount
    ? `The full table has ${whole(held)} of the ${whole(view.nodeCount)} nodes, and the rest are in ${view.whereElse("nodes")}.`
    : `The full table has all ${counted(held, "node")}.`;
}
