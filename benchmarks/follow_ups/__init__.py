"""How well questions about a finding are told from other messages."""
