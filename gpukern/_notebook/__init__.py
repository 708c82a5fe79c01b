"""What IPython and Jupyter need: the magic, and our objects' text and HTML."""
