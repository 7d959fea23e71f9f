import sys
from pathlib import Path

# The core's environment holds no sibling. Their declarations are read from the source tree.
sys.path += [str(source) for source in Path(__file__).parents[2].glob("packages/*/src")]
