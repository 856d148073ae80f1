"""Checks of the operators in ONNX Runtime's own domain."""

from functools import partial

from tests.support.checks import check_node, run_node

DOMAIN = "com.microsoft"

check_vendor = partial(check_node, domain=DOMAIN)
run_vendor = partial(run_node, domain=DOMAIN)
