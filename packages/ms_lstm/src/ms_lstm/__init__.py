"""Train an LSTM text classifier on MindSpore, on a CPU or an Ascend NPU."""

from ms_lstm.api import Classifier

__all__ = ["Classifier"]
