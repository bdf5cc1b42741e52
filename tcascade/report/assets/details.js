const LISTED = 12;

/** The panel beside the network: one node and its edges. */
class Details {
  constructor() {
    this.panel = d3.select("#details");
  }

  open(title) {
    this.panel.attr("hidden", title === null ? "" : null).selectChildren().remove();
    if (title !== null) return this.panel.append("div").attr("class", "heading").call(row => row.append("h3").text(title));
  }

  say(text) { return this.panel.append("p").text(text); }

  absent(name, view) {
    this.open(name);
    this.say(view.nodes.length < view.nodeCount
      ? `This page does not hold this node's figures for this ${view.kind}. Look for them in ${view.whereElse("nodes")}.`
      : `This node has no event in this ${view.kind}.`);
  }

  show(node, edges, view, fileName) {
    const heading = this.open(node.name);
    if (edges.length) {
      heading.append("button").attr("class", "download").attr("aria-label", "Download this node's edges as CSV").text("↓ CSV")
        .on("click", () => saveTable(fileName(`edges-of-${node.name}`), view.edgeTable(busiestFirst(edges))));
    }
    this.say(`${view.name === null ? "It" : `In this ${view.kind}, it`} took part in ${counted(node.events, "cascade", amount)} and started ` +
      `${amount(node.sources)}. It gave ${counted(node.given, "transmission", amount)} and received ${amount(node.received)}.`);
    if (node.rank != null) this.say(Details.describeRank(node, view));
    if (node.earliness != null) this.say(`On average it adopts before ${percent(node.earliness)} of the other adopters.`);
    if (!node.edges_out && !node.edges_in) this.say("It has no chosen edges.");
    this.side("Leads", "source", "target", node, node.edges_out, edges, view);
    this.side("Follows", "target", "source", node, node.edges_in, edges, view);
  }

  static describeRank(node, view) {
    if (!view.isRanked(node)) {
      const others = view.unrankedCount > 1 ? `, like ${counted(view.unrankedCount - 1, "other node")}` : "";
      return `It caused too few adoptions to be ranked${others}.`;
    }
    const tieCount = view.countTies(node), phrase = tieCount ? `ties with ${counted(tieCount, "other node")} for rank` : "ranks number";
    const interval = node.rank_low == null ? "" : ` (90% interval ${whole(node.rank_low)} to ${whole(node.rank_high)})`;
    return `By adoptions caused, it ${phrase} ${whole(node.rank)}${interval}.`;
  }

  side(title, near, far, node, total, edges, view) {
    const rows = busiestFirst(edges.filter(edge => edge[near] === node));
    if (!rows.length && !total) return;
    const held = view.edges.filter(edge => edge.chosen && edge[near] === node).length;
    const filtered = held - rows.filter(edge => edge.chosen).length, doubtful = rows.filter(edge => !edge.chosen).length;
    const part = this.panel.append("div").attr("class", `side ${title.toLowerCase()}`);
    const table = part.append("table").attr("class", "numbers"), note = part.append("p");
    const columns = [
      {title, style: "text", fill: (cell, edge) => nodeLink(cell, edge[far])},
      {title: "Transmissions", text: edge => amount(edge.transmissions)},
      view.edgeColumns.includes("probability")
        ? {title: "Probability", text: edge => percent(edge.probability)} : {title: "Rate", text: edge => figure(edge.rate)},
    ];
    const list = count => {
      const shown = rows.slice(0, count), all = total + doubtful;
      fillTable(table, columns, shown);
      table.selectAll("tbody tr").data(shown).attr("title", edge => Details.describeEdge(edge));
      note.text([
        `${whole(shown.length)} of ${counted(all, "edge")} shown.`,
        doubtful && `The total includes ${counted(doubtful, "doubtful edge")}.`,
        doubtful && !view.complete && "The fit may have more doubtful edges than this page holds.",
        filtered && `The probability filter hides ${whole(filtered)}.`,
        held < total && `This page leaves out ${whole(total - held)}; see ${view.whereElse("edges")}.`,
      ].filter(Boolean).join(" ") + " ");
      if (shown.length === rows.length) return;
      note.append("button").text(`Show ${whole(rows.length - count)} more`).on("click", () => {
        list(Infinity);
        table.selectAll("tbody a").nodes()[count].focus({preventScroll: true});  // the button no longer exists
      });
    };
    list(LISTED);
  }

  static describeEdge(edge) {
    const interval = edge.rate_low == null ? "" : ` (90% interval ${figure(edge.rate_low)} to ${figure(edge.rate_high)})`;
    return [
      edge.rate != null && `The rate is ${figure(edge.rate)}${interval}.`,
      edge.median_delay != null && `The median delay is ${counted(edge.median_delay * data.delayUnit.scale, data.delayUnit.name, figure)}.`,
    ].filter(Boolean).join(" ") || null;
  }
}
