"""Where examples come from: benchmarks, generated languages, users' files and their splits."""
