"""The transitions of the Markov chain. Each takes its inputs and returns the new value with a report."""
