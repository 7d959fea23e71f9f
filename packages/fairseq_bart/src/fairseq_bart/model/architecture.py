"""The shape of a BART, and its spelling in fairseq's options and in transformers' config."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from fairseq_bart.corpus.vocabulary import BOS, EOS, PAD
from padless import UserError


@dataclass(frozen=True)
class Architecture:
    """A BART's sizes, under the names of transformers' BartConfig."""

    d_model: int
    encoder_layers: int
    decoder_layers: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    max_position_embeddings: int = 1024
    activation_function: str = "gelu"
    scale_embedding: bool = False


def _size(width: int, layers: int, heads: int) -> Architecture:
    return Architecture(width, layers, layers, heads, heads, 4 * width, 4 * width)


SIZES = {
    "tiny": _size(128, 2, 4),
    "small": _size(256, 3, 4),
    "base": _size(768, 6, 12),
    "large": _size(1024, 12, 16),
}

_FAIRSEQ_NAMES = {
    "d_model": "encoder_embed_dim",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "encoder_attention_heads": "encoder_attention_heads",
    "decoder_attention_heads": "decoder_attention_heads",
    "encoder_ffn_dim": "encoder_ffn_embed_dim",
    "decoder_ffn_dim": "decoder_ffn_embed_dim",
    "max_position_embeddings": "max_source_positions",
}
_ACTIVATIONS = {"gelu": "gelu", "gelu_new": "gelu_accurate", "relu": "relu"}
# The options of fairseq for which transformers' BART has only this value.
_FIXED = {
    "encoder_normalize_before": False,
    "decoder_normalize_before": False,
    "encoder_learned_pos": True,
    "decoder_learned_pos": True,
    "layernorm_embedding": True,
    "share_all_embeddings": True,
    "no_token_positional_embeddings": False,
    "no_cross_attention": False,
    "cross_self_attention": False,
    "adaptive_softmax_cutoff": None,
    "adaptive_input": False,
}


def with_positions(architecture: Architecture, needed: int) -> Architecture:
    positions = max(architecture.max_position_embeddings, needed)
    return replace(architecture, max_position_embeddings=positions)


def to_fairseq(architecture: Architecture) -> list[str]:
    values = {theirs: getattr(architecture, ours) for ours, theirs in _FAIRSEQ_NAMES.items()}
    values["max_target_positions"] = architecture.max_position_embeddings
    values["activation_fn"] = _ACTIVATIONS[architecture.activation_function]
    # mbart_large differs from bart_large only in scaling the embeddings, which no flag turns on.
    values["arch"] = "mbart_large" if architecture.scale_embedding else "bart_large"
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def from_fairseq(options: Mapping[str, Any], source: str) -> Architecture:
    """Read fairseq's options. Only numbers and known names pass, as fairseq `eval`s some."""
    if not all(isinstance(options.get(name), int) for name in _FAIRSEQ_NAMES.values()):
        raise UserError(f"{source} does not describe a BART model.")
    width, positions = options["encoder_embed_dim"], options["max_source_positions"]
    widths = dict.fromkeys(("decoder_embed_dim", "decoder_input_dim", "decoder_output_dim"), width)
    activations = {theirs: ours for ours, theirs in _ACTIVATIONS.items()}
    expected = {**_FIXED, **widths, "max_target_positions": positions}
    odd = [name for name, value in expected.items() if options.get(name, value) != value]
    if odd := odd + (["activation_fn"] if options.get("activation_fn") not in activations else []):
        raise UserError(
            f"{source} has --{odd[0].replace('_', '-')} {options.get(odd[0])}, which transformers' "
            "BART cannot express, so the model could not be saved in that format."
        )
    return Architecture(
        **{ours: options[theirs] for ours, theirs in _FAIRSEQ_NAMES.items()},
        activation_function=activations[options["activation_fn"]],
        scale_embedding=not options.get("no_scale_embedding", True),
    )


def to_transformers(architecture: Architecture, vocabulary_size: int) -> dict[str, Any]:
    return {
        "architectures": ["BartForConditionalGeneration"],
        "model_type": "bart",
        "is_encoder_decoder": True,
        "vocab_size": vocabulary_size,
        "bos_token_id": BOS,
        "pad_token_id": PAD,
        "eos_token_id": EOS,
        "decoder_start_token_id": EOS,
        **asdict(architecture),
    }


def from_transformers(config: Mapping[str, Any], source: str) -> Architecture:
    if config.get("model_type") != "bart":
        raise UserError(f"{source} is a {config.get('model_type')!r} model, not a BART.")
    known = {name: config[name] for name in Architecture.__annotations__ if name in config}
    architecture = Architecture(**{**asdict(SIZES["large"]), **known})
    if not all(isinstance(getattr(architecture, name), int) for name in _FAIRSEQ_NAMES):
        raise UserError(f"The sizes in the config.json of {source} are not whole numbers.")
    if architecture.activation_function not in _ACTIVATIONS:
        raise UserError(f"fairseq lacks {architecture.activation_function}, which {source} uses.")
    if not config.get("tie_word_embeddings", True):
        raise UserError(f"{source} has untied embeddings, and fairseq's BART ties them.")
    return architecture
