"""The team's documents, from `knowledge/` in the agent folder. `docs/memory.md` describes it."""
