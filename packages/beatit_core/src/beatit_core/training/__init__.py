"""Training the dance model, on Lightning."""
