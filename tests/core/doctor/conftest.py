from core.devices.simulation import box

__all__ = ["box"]
