"""Evidence arranged for reading: what the pages show, apart from the views that serve them."""
