const ALWAYS_LABELLED = 3;
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0], [0.9, -0.9], [-0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]];

/**
 * Labels for the first `candidates` that have room. A label covers no other label and none of the `obstacles`,
 * which are boxes given by their centre and half their width and height. The very first few always get a label.
 */
function placeLabels(candidates, obstacles, {width, height}) {
  const labels = [], most = Math.min(candidates.length > 80 ? 40 : 80, width / 10);
  const overlap = (a, b) => Math.abs(a.x - b.x) < a.across + b.across && Math.abs(a.y - b.y) < a.up + b.up;
  const inView = ({x, y, across, up}) => x > across && x < width - across && y > up && y < height - up;
  const visible = candidates.filter(node => inView({x: node.left, y: node.top, across: 0, up: 0}));
  for (const [at, node] of visible.slice(0, 3 * most).entries()) {
    const text = shortened(node.name, 24), across = measureText(text, 11.5) / 2 + 1, up = 6.5;
    const beside = gap => ([dx, dy]) => ({
      text, across, up, x: node.left + dx * (node.radius + gap + across), y: node.top + dy * (node.radius + gap + up),
    });
    // A hub's followers may leave no room around it, and then its label goes across it.
    const onTop = node.radius > 5 ? [[0, 0]] : [];
    const places = [...[...SIDES, ...onTop].map(beside(2)), ...SIDES.slice(0, 4).map(beside(10))]
      .filter(box => inView(box) && !labels.some(other => overlap(box, other)));
    const hits = box => other => other.node !== node && overlap(box, other);
    const label = places.find(box => !obstacles.some(hits(box))) ??
      (at < ALWAYS_LABELLED && d3.least(places, box => obstacles.filter(hits(box)).length));
    if (label) labels.push(label);
    if (labels.length >= most) break;
  }
  return labels;
}
