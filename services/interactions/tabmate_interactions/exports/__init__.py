"""Exported spans: gathered into traces, matched with the session that they belong to, analysed and recorded."""
