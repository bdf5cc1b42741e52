"""The hazard of each event and the exposure of each node, as every method reads them."""
