// Stands in for the host's header, which sources include though no kernel can use it.
