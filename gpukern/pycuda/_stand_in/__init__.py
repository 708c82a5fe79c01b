"""A folder for sys.path; see install()."""
