"""From archives or graph files to a corpus on the workers, and on to a snapshot."""
