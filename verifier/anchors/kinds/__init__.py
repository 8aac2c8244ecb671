"""The kinds of anchor, behind the interface in `base`. Nothing here needs Django."""
