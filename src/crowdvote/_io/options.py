"""The limits that no file may pass."""

from crowdvote._tables.options import ReadOptions as ReadOptions

MAX_CELL = 2**24  # characters
MAX_EXPANSION = 300  # times an archive's own size, once past EXPANSION_ALLOWANCE
EXPANSION_ALLOWANCE = 2**27
MAX_MEMBERS = 1_000_000
MAX_SHEET_CELLS = 100_000_000
