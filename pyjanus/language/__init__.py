"""N-gram language models: their files and their estimation."""
