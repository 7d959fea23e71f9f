"""The layer over fairseq: only these modules import it, and always after `compat`."""

from fairseq_bart.engine import compat  # noqa: F401
