"""Whether an attempt has done a task, decided so that cheating does not pay."""
