const data = JSON.parse(byId("data").textContent), views = [];
const getView = index => views[index] ??= new View(JSON.parse(byId(`view-${index}`).textContent));
let view = null;

const getFileName = name => view.name === null ? name : `${name}-${view.name}`;
const menus = document.querySelectorAll("nav select");
const address = new Address({onRender: render, onNavigate: () => explorer?.graph.revealSelection(), onWrite: updateLinks});
const explorer = byId("network") && new Explorer(address, getView(0), getFileName);

/** The changes of state that a link within the page makes. A new node or view resets the zoom. */
function getLinkChanges({dataset: {section = "network", node, topic, era}}) {
  return {section, ...node && {node, zoom: null}, ...(topic || era) && {topic, era, zoom: null}};
}

/** The values in `state` that this page cannot apply, as [key, message]. */
function findInvalidValues(state) {
  const messages = {};
  for (const kind of ["topic", "era"]) {
    if (state[kind] != null && !data[kind].includes(state[kind])) {
      messages[kind] = `This page has no ${kind} named “${state[kind]}”, so it shows all ${kind}s.`;
    }
  }
  if (state.topic != null && state.era != null && !messages.era) {
    messages.topic ??= `This page shows one topic or one era at a time, so it ignores the topic “${state.topic}”.`;
  }
  for (const key of ["probability", "edges", "zoom"]) {
    if (state[key] != null && !explorer?.isValid(key, state[key])) {
      messages[key] = `This page cannot apply “${key}=${state[key]}” from the address, so it ignores it.`;
    }
  }
  return Object.entries(messages);
}

/** Everything on the page follows from the address. */
function render(addressState) {
  const invalidValues = findInvalidValues(addressState), resets = Object.fromEntries(invalidValues.map(([key]) => [key, null]));
  const state = {...addressState, ...resets};
  byId("notice").hidden = !invalidValues.length;
  d3.select("#notice span").text(invalidValues.map(([, message]) => message).join(" "));
  d3.select("#notice button").on("click", () => address.navigate(resets, {replace: true}));

  const kind = state.era ? "era" : "topic", index = Math.max(data[kind].indexOf(state[kind]), 0);
  for (const menu of menus) menu.value = data[menu.id][index] ?? "";
  if (view !== getView(index)) {
    view = getView(index);
    d3.selectAll(".scope").attr("hidden", index ? null : "");
    d3.selectAll(".all-topics").text(`All ${view.kind}s`);
    d3.selectAll(".this-topic").text(`${view.kind === "era" ? "Era" : "Topic"}: ${view.name}`);
    d3.selectAll(".too-little").attr("hidden", view.hasTooFewTransmissions ? null : "").text(view.describeShortage());
    for (const list of document.querySelectorAll("[data-view]")) list.hidden = Number(list.dataset.view) !== index;
    showRankings(view, getFileName);
  }
  explorer?.show(view, state);
}

/** So that a link that is copied, or opened in a new tab, carries the state too. */
function updateLinks() {
  for (const link of document.querySelectorAll("a[href^='#']")) link.setAttribute("href", address.formatFragment(getLinkChanges(link)));
}

/** Move the keyboard focus to what the address names, so that Tab continues from there. */
function focusDestination(isNode) {
  const heading = isNode && document.querySelector("#details h3") || document.querySelector(`#${address.state.section} h2`);
  if (!heading) return;
  heading.tabIndex = -1;
  heading.focus({preventScroll: true});
}

function download({csv, svg}) {
  if (svg === "network") saveFigure(getFileName(svg), explorer.exportFigure());
  else if (svg in data.charts) saveFigure(svg, frameFigure(byId(`figure-${svg}`).querySelector("svg"), data.charts[svg]));
  else if (svg) saveFigure(svg, drawRowChart(data.rowCharts[svg]));
  else if (csv === "edges") saveTable(getFileName(csv), view.edgeTable(busiestFirst(explorer.filteredEdges)));
  else if (csv === "nodes") saveTable(getFileName(csv), view.nodeTable());
  else saveTable(csv, data.tables[csv]);
}

// A view is of one topic or of one era, never both.
for (const menu of menus) menu.onchange = () => address.navigate({topic: null, era: null, zoom: null, [menu.id]: menu.value || null});
document.addEventListener("click", event => {
  const button = event.target.closest("[data-csv], [data-svg]"), link = event.target.closest("a[href^='#']");
  if (button) download(button.dataset);
  if (event.target.matches("button")) updateLinks();  // it may have listed more nodes
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // A suggestion completes the search, so it replaces the history entry of the partial name.
  const isSuggestion = link.closest("#suggestions") !== null;
  address.navigate(getLinkChanges(link), {replace: isSuggestion, scroll: !isSuggestion});
  focusDestination("node" in link.dataset);
});
addEventListener("popstate", () => {
  // Rendering may have removed the focused element, which leaves the focus on the body.
  const {activeElement} = document;
  if (!activeElement.closest("nav") && activeElement.closest("section")?.id !== address.state.section) focusDestination(false);
});
for (const [name, chart] of Object.entries(data.charts)) byId(`figure-${name}`).append(drawChart(chart));
address.restore();
