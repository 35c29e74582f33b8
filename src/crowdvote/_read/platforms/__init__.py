"""Exports of annotation platforms. Each module recognises its own files and gives their responses."""
