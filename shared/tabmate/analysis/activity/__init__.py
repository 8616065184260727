"""What the application did, whichever instrumentation recorded it. The detectors look at this, not at raw spans."""
