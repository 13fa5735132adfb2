"""Results per test or finding, from whatever a check's command runs.

`recorder.Recorder` watches one run and gives a `model.Results`. `compare` says what changed between two of those.
"""
