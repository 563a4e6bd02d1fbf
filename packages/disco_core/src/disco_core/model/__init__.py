"""DISCO's networks, on the classes of diffusers and transformers, and the import of released checkpoints."""
