"""Writes the files with which Compose, Swarm or Kubernetes runs a cluster."""
