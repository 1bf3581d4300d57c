"""Parse incident directories, exported files and source responses into tables."""
