"""One loop on many cores or machines, and the work list that Janus's own parallel scripts share."""
