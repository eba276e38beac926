"""Usage: python -m bench.interfaces [FEATURE ...], with the names of functions in features.py"""

import sys

from . import FEATURES, main

main(None, {feature: verb for feature, verb in FEATURES.items() if feature.__name__ in sys.argv[1:]} or FEATURES)
