"""NVIDIA: its devices, and the builds of torch that suit them."""
