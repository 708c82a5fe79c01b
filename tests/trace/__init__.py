"""A regular package, so that it is found before the standard library's `trace`."""
