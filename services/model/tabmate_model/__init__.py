"""The local chat model: choosing its weights, running llama.cpp on them, and telling the workers."""
