import os
import signal

# Before numpy loads: tests run side by side, and their matrices are too small to gain from threads.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")
os.environ.setdefault("MPLBACKEND", "agg")

# A shell starts a background job with Ctrl-C ignored, and the tests that send it would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
