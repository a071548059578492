"""The parts of reproduce_study.py and check_published_krr.py."""
