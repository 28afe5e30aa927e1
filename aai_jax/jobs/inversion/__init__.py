"""The speech-to-MRI task: its corpora, their preparation, training and results."""
