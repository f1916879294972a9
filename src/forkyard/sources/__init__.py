"""A folder, a git URL, an archive or a release as a dated tree of files."""
