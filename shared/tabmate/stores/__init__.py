"""What is kept in Redis. `keys.py` names every key, and each store is the only reader and writer of its own."""
