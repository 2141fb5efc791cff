"""A journal in NATS JetStream, which several servers share. docs/cluster.md has the design."""

from minortrack_app.journal.jetstream.journal import JetStreamJournal

__all__ = ["JetStreamJournal"]
