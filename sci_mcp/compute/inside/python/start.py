"""Starts the Python kernel: `python start.py CONNECTION_FILE EVENTS PROBES REPORT_OPENS`."""

import importlib
import os
import site
import sys

if __name__ == "__main__":
    connection_file, events, probes, report_opens = sys.argv[1:]
    site.addsitedir(os.environ["PYTHONPATH"])  # some of the project's packages may need their .pth files
    importlib.import_module("sci._kernel").main(connection_file, events, probes, report_opens == "yes")
