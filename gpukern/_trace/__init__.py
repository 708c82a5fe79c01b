"""From a Python function in NumPy to a graph, and from that to CUDA C."""
