"""The framework-free core of Padless: data, batching, metrics, devices and runs."""

from padless.errors import UserError

__version__ = "0.1.0"
__all__ = ["UserError", "__version__"]
