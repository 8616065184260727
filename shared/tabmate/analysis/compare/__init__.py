"""Two recordings compared: what got slower and where, and which problems came and went."""
