"""`reach`: a learned predictor of whom a cascade will reach, which needs no graph."""
