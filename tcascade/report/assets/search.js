const MAX_SUGGESTION_COUNT = 12;

/** The search box and its suggestions. One search is one history entry, however many keystrokes it takes. */
class Search {
  /** `onSearch(text, replace)` navigates to a node, and replaces the current history entry if `replace` is true. */
  constructor(overallView, onSearch) {
    Object.assign(this, {overallView, onSearch, input: byId("search"), suggestions: []});
    // The search being typed, or null. It is complete if its last keystroke added text and gave a node's name.
    this.draft = null;
    this.input.oninput = event => this.handleInput(event);
    this.input.onblur = () => { this.draft = null; };
    this.input.onkeydown = event => { if (event.key === "Enter") this.submit(); };
    addEventListener("popstate", () => { this.draft = null; });
  }

  handleInput(event) {
    const {draft} = this, text = this.input.value;
    const isAppended = draft !== null && (event.isComposing || text === draft.text + event.data);
    // Deleting or overwriting a complete search begins the next one.
    this.onSearch(text || null, draft !== null && (isAppended || !draft.isComplete));
    this.draft = {text, isComplete: this.matchedName !== null && !event.inputType?.startsWith("delete")};
  }

  submit() {
    if (this.suggestions.length) this.onSearch(this.suggestions[0].name, this.draft !== null);
    this.draft = null;
  }

  /** Show `text` in the box, and return the name of the node that it matches, or else list suggestions and return null. */
  show(text, view) {
    if (this.input.value !== text) this.input.value = text;
    [this.matchedName, this.suggestions] = this.findMatches(text, view);
    const panel = d3.select("#suggestions"), isUnmatched = this.matchedName === null && text.trim() !== "";
    panel.attr("hidden", isUnmatched ? null : "").selectChildren().remove();
    if (isUnmatched) this.listSuggestions(panel, text);
    return this.matchedName;
  }

  /** A whole name matches in any letter case. Part of a name only gives suggestions, so no node is mistaken for another. */
  findMatches(text, view) {
    if (view.named.has(text) || this.overallView.named.has(text)) return [text, []];
    const query = text.trim().toLowerCase();
    const matches = query ? this.overallView.nodes.filter(node => node.name.toLowerCase().includes(query)) : [];
    const exactMatches = matches.filter(node => node.name.toLowerCase() === query);
    if (exactMatches.length === 1) return [exactMatches[0].name, []];
    return [null, d3.sort(matches, node => !node.name.toLowerCase().startsWith(query))];
  }

  listSuggestions(panel, text) {
    const {overallView, suggestions} = this, includedCount = overallView.nodes.length;
    panel.append("p").text(includedCount < overallView.nodeCount
      ? `None of the ${whole(includedCount)} nodes in this page is named “${text}”. ` +
        `All ${whole(overallView.nodeCount)} are in ${overallView.whereElse("nodes")}.`
      : `No node is named “${text}”.`);
    if (!suggestions.length) return;
    panel.append("p").text(suggestions.length > MAX_SUGGESTION_COUNT
      ? `These are ${MAX_SUGGESTION_COUNT} of the ${whole(suggestions.length)} names that contain it.` : "Did you mean one of these?");
    panel.append("ul").selectAll("li").data(suggestions.slice(0, MAX_SUGGESTION_COUNT)).join("li")
      .each(function (node) { nodeLink(d3.select(this), node); });
  }
}
