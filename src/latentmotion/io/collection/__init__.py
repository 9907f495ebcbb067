"""What turns the recordings in files into a labelled collection."""
