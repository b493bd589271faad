"""Label files as corpora come with them."""
