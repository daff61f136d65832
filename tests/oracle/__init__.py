"""Runs the same scenarios on Kafka Streams and on Weir. README.md describes it."""
