"""The two-number tongue model, its baselines, and the tracing of tongues in MRI."""
