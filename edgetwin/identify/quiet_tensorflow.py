"""TensorFlow, without the lines that it writes to standard error as it loads."""

import os
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # it announces itself, and is float32 only

import tensorflow

tf: Any = tensorflow
