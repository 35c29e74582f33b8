"""The name under which `_jobs/model.py` imports the reading options."""

from crowdvote._tables.options import ReadOptions

Asked = ReadOptions
