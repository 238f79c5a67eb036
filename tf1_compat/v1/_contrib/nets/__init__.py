"""The networks of `contrib.slim.nets` whose published checkpoints are still in use."""
