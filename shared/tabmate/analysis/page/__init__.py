"""What the page script reports of a load or a user's act, as one trace with the server's spans beneath it."""
