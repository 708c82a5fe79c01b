"""Making arrays and computing with them: our own kernels, and those generated from expressions."""
