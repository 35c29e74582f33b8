"""Parameters that declare their axes, the one fitting loop, and expectation-maximisation."""
