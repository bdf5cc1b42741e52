"""The hooks, the component contracts and look-up by name."""
