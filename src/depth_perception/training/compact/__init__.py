"""Training the compact network, on the simulator or on a site's own recordings."""
