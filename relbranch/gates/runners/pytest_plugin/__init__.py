"""Put on the PYTHONPATH of a gate's pytest, so it holds nothing else."""
