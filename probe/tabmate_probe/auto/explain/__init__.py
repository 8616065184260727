"""The plan of a slow query. `explainer` decides when to ask for it, and each database's module asks without harm."""
