"""One reader a format. `files.read_files` tells the format from the content and calls the right one."""
