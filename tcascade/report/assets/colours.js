// The same colours as colors.py. The dark theme finds them by their values; see figures.css.
const INK = "#1c2430", MUTED = "#5d6877", RULE = "#dfe3e8", WHITE = "#ffffff";
const LEADS = "#d9622b", FOLLOWS = "#2b6cb0", GREEN = "#2f8f6d";
const FONT = "system-ui, Helvetica, Arial, sans-serif";
