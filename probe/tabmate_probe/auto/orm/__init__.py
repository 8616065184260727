"""What the app's ORM knows of a query: which row it is made for, and which line built the query behind that row.

Only names and places are recorded, and never a value.
"""
