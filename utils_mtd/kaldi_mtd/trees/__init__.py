"""The generic minimum message length tree learner."""
