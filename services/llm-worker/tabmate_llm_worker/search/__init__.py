"""Search by words and by meaning, shared by memory and knowledge: an index, a ranker and the embedders."""
