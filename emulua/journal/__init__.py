"""The record of every call. docs/journal.md describes the format."""

FORMAT = 1
FILE_NAME = "calls.jsonl"
