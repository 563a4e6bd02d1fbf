"""The commands. They import what they need only when they run."""
