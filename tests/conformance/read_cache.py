"""Prints the files that huggingface_hub finds on main branches. usage: read_cache.py CACHE"""

import sys

from huggingface_hub import scan_cache_dir

cache = scan_cache_dir(sys.argv[1])
assert not cache.warnings, cache.warnings
for repository in cache.repos:
    for name in sorted(file.file_name for file in repository.refs["main"].files):
        print(name)
