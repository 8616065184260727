"""The text of the user's page, with `readPage`: when the model reads it, how much of it, and what it then may do."""
