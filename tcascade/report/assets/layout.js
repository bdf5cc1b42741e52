// A layout is a Map from a node's name to its {x, y}. It depends only on the arguments here, never on the window's
// size or on earlier layouts, so that an address always gives the same picture.
const LAYOUT_TICK_COUNT = 200, EXTENSION_TICK_COUNT = 50;
const MIN_LAYOUT_EXTENT = {x: 220, y: 120}, NOMINAL_CANVAS_WIDTH = 760;

const listEndpoints = edges => [...new Set(edges.flatMap(edge => [edge.source, edge.target]))];
const sortByGiven = nodes => d3.sort(nodes, node => -node.given);

/** A function from a node to its radius in pixels. The more of `nodes` are nearly the largest, the smaller all are. */
function buildRadiusScale(nodes, canvasWidth) {
  const maxGiven = d3.max(nodes, node => node.given) || 1;
  const maxRadius = Math.min(Math.sqrt(4 * canvasWidth / d3.sum(nodes, node => node.given / maxGiven)), 14) || 0;
  return node => Math.sqrt(9 + maxRadius * maxRadius * Math.min(node.given / maxGiven, 1));
}

/** Lay out `edges`. Nodes start at their positions in `initialLayout`, which keeps related pictures similar. */
function computeLayout(edges, initialLayout) {
  const nodes = sortByGiven(listEndpoints(edges)), ring = arrangeOnRing(nodes, edges);
  const particles = new Map(nodes.map(node => [node, {...initialLayout.get(node.name) ?? ring.get(node)}]));
  return runForceSimulation(particles, edges, buildRadiusScale(nodes, NOMINAL_CANVAS_WIDTH), LAYOUT_TICK_COUNT);
}

/** Add the endpoints of `extraEdges` to `layout`, inside its bounds and without moving any of its nodes. */
function extendLayout(layout, edges, selectedNode, extraEdges) {
  const baseNodes = sortByGiven(listEndpoints(edges)), bounds = computeBounds(layout);
  const newNodes = [...new Set([selectedNode, ...listEndpoints(extraEdges)])].filter(node => !layout.has(node.name));
  if (!newNodes.length) return layout;
  const particles = new Map(baseNodes.map(node => [node, {fx: layout.get(node.name).x, fy: layout.get(node.name).y}]));
  const center = layout.get(selectedNode.name) ?? {x: d3.mean(bounds.x), y: d3.mean(bounds.y)};
  newNodes.forEach((node, index) => {
    particles.set(node, {x: center.x + Math.round(30 * Math.cos(2.4 * index)), y: center.y + Math.round(30 * Math.sin(2.4 * index))});
  });
  const allEdges = [...new Set([...edges, ...extraEdges])];
  return runForceSimulation(particles, allEdges, buildRadiusScale(baseNodes, NOMINAL_CANVAS_WIDTH), EXTENSION_TICK_COUNT, bounds);
}

/** The [min, max] of each coordinate, widened to MIN_LAYOUT_EXTENT. */
function computeBounds(layout) {
  const computeRange = axis => {
    const [min = 0, max = 0] = d3.extent(layout.values(), position => position[axis]);
    const padding = Math.max(MIN_LAYOUT_EXTENT[axis] - (max - min), 0) / 2;
    return [min - padding, max + padding];
  };
  return {x: computeRange("x"), y: computeRange("y")};
}

function runForceSimulation(particles, edges, getRadius, tickCount, bounds = null) {
  const nodes = [...particles.keys()], density = Math.max(1, edges.length / nodes.length);
  const links = edges.map(edge => ({source: particles.get(edge.source), target: particles.get(edge.target)}));
  // This decay cools the simulation to about 0.001 of its initial alpha by the last tick.
  const simulation = d3.forceSimulation([...particles.values()]).stop().alphaDecay(7 / tickCount)
    .force("link", d3.forceLink(links).distance(36))
    .force("charge", d3.forceManyBody().strength(-60 * density * density))
    .force("collide", d3.forceCollide((_, index) => getRadius(nodes[index]) + 5))
    .force("x", d3.forceX().strength(0.08))
    .force("y", d3.forceY().strength(0.12));
  for (let tick = 0; tick < tickCount; tick++) {
    simulation.tick();
    for (const particle of bounds ? particles.values() : []) {
      for (const axis of ["x", "y"]) particle[axis] = Math.min(Math.max(particle[axis], bounds[axis][0]), bounds[axis][1]);
    }
  }
  return new Map([...particles].map(([node, {x, y}]) => [node.name, {x, y}]));
}

/** Initial positions in depth-first order, so that separate components do not start on top of each other. */
function arrangeOnRing(nodes, edges) {
  const neighbors = d3.rollup(edges.flatMap(({source, target}) => [[source, target], [target, source]]),
    pairs => pairs.map(pair => pair[1]), pair => pair[0]);
  const visited = new Set(), stack = d3.reverse(nodes), span = 50 * Math.sqrt(nodes.length);
  while (stack.length) {
    const node = stack.pop();
    if (!visited.has(node)) stack.push(...neighbors.get(node));
    visited.add(node);
  }
  return new Map([...visited].map((node, index) => {
    const angle = 2 * Math.PI * index / visited.size, radius = span * (0.4 + 0.1 * Math.sin(2.4 * index));
    // Rounding removes the last bits, in which browsers' trigonometric functions differ.
    return [node, {x: Math.round(radius * Math.cos(angle)), y: Math.round(radius * Math.sin(angle) / 2)}];
  }));
}
