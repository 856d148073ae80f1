import subprocess
import sys

from tests.support.gpu import shared_device

# The first member of a struct sigaction is the handler.
SCRIPT = """
import ctypes, signal
import ferrule

def handlers():
    action = (ctypes.c_void_p * 32)()
    for number in (signal.SIGSEGV, signal.SIGFPE, signal.SIGBUS):
        assert ctypes.CDLL(None).sigaction(number, None, action) == 0
        yield action[0]

before = list(handlers())
device = ferrule.Device("opencl")
assert list(handlers()) == before
"""


def test_starting_the_driver_keeps_the_applications_signal_handlers():
    shared_device("opencl")
    subprocess.run([sys.executable, "-X", "faulthandler", "-c", SCRIPT], check=True)
