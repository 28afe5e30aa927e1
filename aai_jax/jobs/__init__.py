"""What the commands do, as plain functions that return results and raise errors."""
