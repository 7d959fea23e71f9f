"""Run one of stock fairseq's programs: `bart_stock.py bpe|preprocess|train ARGUMENTS`.

It gets only what it needs in order to start on this Python, and nothing that changes its speed.
"""

import importlib
import logging
import sys

import fairseq_bart.engine  # noqa: F401

PROGRAMS = {
    "bpe": ("fairseq.examples.roberta.multiprocessing_bpe_encoder", "main"),
    "preprocess": ("fairseq_cli.preprocess", "cli_main"),
    "train": ("fairseq_cli.train", "cli_main"),
}


def let_the_task_redeclare_options() -> None:
    """The denoising task and the model both declare --max-source-positions."""
    from fairseq import options

    original = options.get_training_parser

    def get_training_parser() -> object:
        parser = original()
        for container in (parser, *parser._action_groups):
            container.conflict_handler = "resolve"
        return parser

    options.get_training_parser = get_training_parser


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
    let_the_task_redeclare_options()
    module, function = PROGRAMS[sys.argv.pop(1)]
    getattr(importlib.import_module(module), function)()
