"""The team's documents, from `knowledge/` in the agent folder. `docs/knowledge.md` describes it."""
