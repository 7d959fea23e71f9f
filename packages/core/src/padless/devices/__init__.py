"""What this machine has, whether it is ready, and where a run goes. No framework is imported."""
