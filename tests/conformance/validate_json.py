"""Fails unless standard input fits a JSON schema. usage: validate_json.py SCHEMA"""

import json
import sys
from pathlib import Path

import jsonschema

jsonschema.validate(json.load(sys.stdin), json.loads(Path(sys.argv[1]).read_bytes()))
