"""What the analysis does with masked text. The rules are in `tabmate_probe.masking`, to run in the app too."""
