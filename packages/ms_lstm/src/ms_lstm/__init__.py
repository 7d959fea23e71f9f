"""Train an LSTM text classifier on MindSpore, on a CPU or an Ascend NPU."""

from ms_lstm.classifier import Classifier

__all__ = ["Classifier"]
