"""Runs plans on a loaded model, keeps its replies, and checks it beforehand."""
