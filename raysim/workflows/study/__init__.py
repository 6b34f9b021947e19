"""Starting, running and replaying a study."""
