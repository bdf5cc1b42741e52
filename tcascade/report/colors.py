"""The palette of all figures. assets/colours.js repeats it, and assets/figures.css maps it to the dark theme."""

INK, MUTED, RULE = "#1c2430", "#5d6877", "#dfe3e8"
LEADS, FOLLOWS, GREEN, PURPLE = "#d9622b", "#2b6cb0", "#2f8f6d", "#8c62b5"
