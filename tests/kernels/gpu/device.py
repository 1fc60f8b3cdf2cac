"""Kernel tests run on a GPU or, when test_interpreter.py starts them, on CPU tensors in the interpreter."""

import os

import pytest

from tests.oracle import make_model

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
needs_a_device = [] if INTERPRETED else [pytest.mark.cuda]


def triton_model(*sizes, **options):
    return make_model(*sizes, **{"layer_norm": True, "backend": "triton", "device": DEVICE} | options)
