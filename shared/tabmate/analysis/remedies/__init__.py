"""The change that a finding calls for, and the line to make it on. What the evidence does not show is left out."""
