"""Where code lies that was written for today's libraries. Upgraded programs load this, but no parser."""

INSTALL_FOLDERS = {"dist-packages", "site-packages"}

# What `run` and `enable` have found: TF2 files, and files without TensorFlow that only those import.
modern_files: set[str] = set()
