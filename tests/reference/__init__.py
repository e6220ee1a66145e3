"""Plain algorithms and hostile inputs, which the tests and the timings compare with."""
