"""What the recipes share: options, data, training under the monitor, tables and figures."""

from common.command import run
from common.lab import Lab
from common.output import panels, print_table

__all__ = ["Lab", "panels", "print_table", "run"]
