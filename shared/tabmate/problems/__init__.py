"""A problem is the same finding across traces. Here are its model and its life, with no Redis and no clock."""
