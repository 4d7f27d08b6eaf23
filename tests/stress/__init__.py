"""The seeded stress test: random, self-checking programs under every engine."""
