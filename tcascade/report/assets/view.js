const records = ({columns, rows}) => rows.map(row => {
  const record = {};
  for (let at = 0; at < columns.length; at++) record[columns[at]] = row[at];
  return record;
});

/** The nodes and edges of the whole fit, or of one topic or era. Edges come in the order of drawing. */
class View {
  constructor(data) {
    Object.assign(this, data);
    this.nodeColumns = data.nodes.columns;
    this.edgeColumns = data.edges.columns;
    this.nodes = records(data.nodes);
    for (const node of this.nodes) node.name = node.node;
    this.named = new Map(this.nodes.map(node => [node.name, node]));
    this.edges = records(data.edges);
    for (const edge of this.edges) [edge.source, edge.target] = [this.nodes[edge.source], this.nodes[edge.target]];
  }

  /** The chosen edges, or those with at least some probability. */
  likely(probability) {
    return this.edges.filter(edge => probability === null ? edge.chosen : edge.probability >= probability);
  }

  /** A phrase that names the topic or era, with a leading space, or "" for the whole fit. */
  describeScope() { return this.name === null ? "" : ` in the ${this.kind} “${this.name}”`; }

  describeShortage() {
    return `There is too little to show in this ${this.kind}: its chosen edges carry ` +
      `${counted(this.transmissionCount, "transmission", amount)} in all. Draw no conclusion from what follows.`;
  }

  /** Whether `node` gave enough transmissions for its rank to mean something. */
  isRanked(node) { return node.rank != null && node.given >= this.minRankedTransmissions; }

  /** The number of other nodes that have the rank of `node`, which must be ranked. */
  countTies(node) { return (this.tieSizes[node.rank] ?? 1) - 1; }

  /** Where to find what the page leaves out. */
  whereElse(table) {
    return this.name === null ? `${table}.csv in the fit's folder`
      : `the output of “tcascade ${table} --${this.kind === "era" ? "at" : "topic"}”`;
  }

  nodeTable(nodes = this.nodes) {
    return {columns: this.nodeColumns, rows: nodes.map(node => this.nodeColumns.map(column => node[column]))};
  }

  edgeTable(edges) {
    const cell = (edge, column) => column === "chosen" ? Boolean(edge.chosen) : edge[column]?.name ?? edge[column];
    return {columns: this.edgeColumns, rows: edges.map(edge => this.edgeColumns.map(column => cell(edge, column)))};
  }
}

const busiestFirst = edges => d3.sort(edges, edge => -edge.transmissions);
