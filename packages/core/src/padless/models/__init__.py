"""Each kind of model, and the one way to load a saved one."""
