"""What the page script reports: each action is analysed, joined with its server's traces, and recorded."""
