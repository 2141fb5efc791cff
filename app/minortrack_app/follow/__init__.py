"""Following a log: which of its lines are new, through rotation, rewriting and restarts."""
