"""The live feeds of storms. Each module reads one kind of feed, and stores nothing."""
